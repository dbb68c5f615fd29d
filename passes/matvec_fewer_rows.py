"""A matvec's workgroup takes several rows only while each compute unit still gets one."""


class reduction:
    def workgroup_tile(inherited, case, threads):
        tile, chip = inherited(case, threads), case.target.chip
        while chip and max(tile) > 1 and case.rows < max(tile) * chip.compute_units:
            tile = tuple(size // 2 if size == max(tile) else size for size in tile)
        return tile
