"""The two ways in which a run ends early."""


class NotRun(Exception):
    """The emulator cannot say what the kernel does."""


class Fault(Exception):
    """The kernel did what no right kernel does."""
