"""Undefined behaviour on request, compiled with the library's flags. See planted.py."""


def shift(int value, int places):
    return value << places


def truncate(double value):
    return <int>value
