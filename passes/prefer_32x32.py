"""Replaces one step: try the widest intrinsics first, whatever the size class."""


def order_intrinsics(inherited, case, size_class):
    return sorted(inherited(case, size_class), key=lambda each: -each.m * each.n)
