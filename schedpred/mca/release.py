"""Where the releases of llvm-mca differ."""

from msgspec import Struct


class Release(Struct, frozen=True):
    major: int

    @property
    def has_vector_instruments(self) -> bool:
        return self.major >= 17

    @property
    def stops_at_parse_errors(self) -> bool:
        return self.major >= 19

    @property
    def pads_to_columns(self) -> bool:
        """Before, each figure was followed by as many spaces as its digits left."""
        return self.major >= 21

    @property
    def relaxes_encodings(self) -> bool:
        """Whether -show-encoding gives the longest form of a branch."""
        return self.major < 21

    @property
    def reads_two_character_leaders(self) -> bool:
        """Before, the second slash of AArch64's `//` hid an LLVM-MCA comment."""
        return self.major >= 21

    @property
    def rounds_throughput_up(self) -> bool:
        return self.major >= 22

    @property
    def has_latency_instrument(self) -> bool:
        """It changes the simulation alone."""
        return self.major >= 22
