cpdef matmul(object left, object right, object out)
