"""A codec for values that repeat themselves: the version byte, then the rest compressed by zstd."""

from typing import TypeVar

from cramjam import DecompressionError, zstd

from nextevent.state.codec import FORMAT, Codec, unreadable

T = TypeVar("T")


class CompressedCodec(Codec[T]):
    def encode(self, value: T) -> bytes:
        plain = super().encode(value)
        return plain[:1] + bytes(zstd.compress(plain[1:], level=1))

    def decode(self, data: bytes | None) -> T:
        if data and data[0] <= FORMAT:
            try:
                data = data[:1] + bytes(zstd.decompress(data[1:]))
            except DecompressionError as error:
                raise unreadable(error) from None
        return super().decode(data)
