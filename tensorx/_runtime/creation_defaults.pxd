cdef bint ever_set  # until then, nothing looks further

cdef dict look_up()


cdef inline dict current():
    """The keywords whose defaults differ from those in the signatures, or None."""
    return look_up() if ever_set else None
