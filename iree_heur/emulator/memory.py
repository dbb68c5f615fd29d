"""Global memory: buffers that take room only where the kernel stores."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from iree_heur.emulator.errors import Fault, NotRun
from iree_heur.emulator.formats import Array

_SLOT_BITS = 42  # each buffer has a slot of the address space to itself
_LEAD = 0xFFFFF000  # so that addresses carry into their high words
_PAGE = 32  # bytes
_MOST_PAGES = 2**20  # of one buffer


class Buffer:
    """`initial` gives the 32-bit words at an array of word indices."""

    def __init__(
        self, name: str, span: range, initial: Callable[[Array], Array], writable: bool = True
    ) -> None:
        if span.stop > 2 ** (_SLOT_BITS - 1):
            raise NotRun(f"{name} is larger than any GPU's memory")
        self.name, self.span, self.initial, self.writable = name, span, initial, writable
        self._pages = np.empty(0, np.int64)  # sorted
        self._rows = np.empty(0, np.int64)  # where each page is kept
        self._bytes = np.empty((0, _PAGE), np.uint8)
        self._writers = np.empty((0, _PAGE), np.int32)

    def words(self, indices: Array) -> Array:
        words = self.initial(indices)
        if len(self._pages):
            rows, found = self._find(indices // (_PAGE // 4))
            kept = self._bytes.view(np.uint32)[rows, indices % (_PAGE // 4)]
            return np.where(found, kept, words)
        return words

    def load(self, offsets: Array, size: int) -> Array:
        """`size` bytes, at most 4, from each offset."""
        indices, skew = offsets >> 2, (offsets & 3).astype(np.uint32)
        words, worst = self.words(indices), int(skew.max())
        if worst:
            words = words >> (skew << 3)
            if worst + size > 4:
                words |= self.words(indices + 1) << (32 - (skew << 3))
        return words if size == 4 else words & np.uint32(256**size - 1)

    def store(self, offsets: Array, data: Array, size: int, workgroups: Array) -> None:
        """The low `size` bytes of each word of `data`. All three arrays are flat."""
        if not self.writable:
            raise Fault(f"stores to {self.name}, which is read-only")
        aligned = not (offsets % size).any()
        if not aligned:
            for byte in range(size):
                self.store(offsets + byte, data >> (8 * byte), 1, workgroups)
            return
        places = self._claim(offsets // _PAGE) * _PAGE + offsets % _PAGE
        self._bytes.reshape(-1).view(f"u{size}")[places // size] = data
        self._writers.reshape(-1, size)[places // size] = workgroups[:, None]

    def stored(self, unit: int = 1) -> tuple[Array, Array]:
        """The offset of each `unit` bytes that a store touched, in order, and its workgroup."""
        writers = self._writers[self._rows].reshape(-1, _PAGE // unit, unit).max(axis=2)
        page, place = np.nonzero(writers >= 0)
        return self._pages[page] * _PAGE + place * unit, writers[page, place]

    def _find(self, pages: Array) -> tuple[Array, Array]:
        at = np.minimum(np.searchsorted(self._pages, pages), len(self._pages) - 1)
        return self._rows[at], self._pages[at] == pages

    def _claim(self, pages: Array) -> Array:
        count = len(self._pages)
        if count:
            rows, found = self._find(pages)
            if found.all():
                return rows
        new = np.unique(pages[~found] if count else pages)
        total = count + len(new)
        if total > _MOST_PAGES:
            raise NotRun(f"it stores to more than {_MOST_PAGES * _PAGE >> 20} MiB of {self.name}")
        if total > len(self._bytes):
            room = min(2 * total, _MOST_PAGES), _PAGE
            self._bytes = np.resize(self._bytes, room)
            self._writers = np.resize(self._writers, room)
        words = self.initial(new[:, None] * (_PAGE // 4) + np.arange(_PAGE // 4))
        self._bytes.view(np.uint32)[count:total] = words
        self._writers[count:total] = -1
        at = np.searchsorted(self._pages, new)
        self._pages = np.insert(self._pages, at, new)
        self._rows = np.insert(self._rows, at, np.arange(count, total))
        return self._find(pages)[0]


def address_of(slot: int) -> int:
    return ((slot + 1) << _SLOT_BITS) + _LEAD


class Memory:
    """Accesses take flat arrays of addresses, of the lanes that are on."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.buffers = list(buffers)

    def load(self, addresses: Array, size: int, slack: int = 1) -> Array:
        """A load may run on to the next multiple of `slack` bytes past a buffer's end."""
        words = np.zeros(addresses.shape, np.uint32)
        for buffer, chosen, offsets in self._resolve(addresses, size, "loads", slack):
            words[chosen] = buffer.load(offsets, size)
        return words

    def store(self, addresses: Array, data: Array, size: int, workgroups: Array) -> None:
        for buffer, chosen, offsets in self._resolve(addresses, size, "stores", 1):
            buffer.store(offsets, data[chosen], size, workgroups[chosen])

    def _resolve(
        self, addresses: Array, size: int, verb: str, slack: int
    ) -> Iterator[tuple[Buffer, Array | slice, Array]]:
        if not addresses.size:
            return
        low, high = int(addresses.min()), int(addresses.max())
        slot = (low >> _SLOT_BITS) - 1
        if slot != (high >> _SLOT_BITS) - 1:
            for each in np.unique(addresses >> _SLOT_BITS):
                chosen = addresses >> _SLOT_BITS == each
                for buffer, _, offsets in self._resolve(addresses[chosen], size, verb, slack):
                    yield buffer, chosen, offsets
            return
        if not 0 <= slot < len(self.buffers):
            raise Fault(f"{verb} at address {low % 2**64:#x}, which is in no binding")
        buffer, base = self.buffers[slot], address_of(slot)
        span = buffer.span
        if low - base < span.start or high - base + size > -(-span.stop // slack) * slack:
            offset = (low if low - base < span.start else high) - base
            raise Fault(
                f"{verb} at byte {offset:,}, outside {buffer.name} "
                f"(bytes {span.start:,} to {span.stop - 1:,})"
            )
        yield buffer, slice(None), addresses - base
