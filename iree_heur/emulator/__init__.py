"""Runs the assembly of an AMD GPU kernel in NumPy. It knows nothing of IREE, MLIR or configs.

    program = assembly.parse(text)
    launch.run(program, buffers, constants, grid, workgroups)

All the waves of a few workgroups run as one array. Every instruction completes at once, so waits
and hazards are not modelled.
"""
