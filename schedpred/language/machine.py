"""What a processor has: TargetSchedule.td's resources and queues, and TargetItinerary.td."""

from collections.abc import Iterable, Sequence

from schedpred.language.node import Node
from schedpred.target.description import Named


class ProcResourceKind(Node, frozen=True):
    name: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self.mark(self.name, self.location)


# A resource, or its name.
ResourceRef = str | ProcResourceKind


def resource_name(resource: ResourceRef) -> str:
    return resource if isinstance(resource, str) else resource.name


class ProcResource(ProcResourceKind, frozen=True):
    units: int
    # A resource that is used whenever this one is.
    super: ResourceRef = ""
    buffer_size: int = -1


class ProcResGroup(ProcResourceKind, frozen=True):
    resources: Sequence[ResourceRef]
    buffer_size: int = -1


class RegisterFile(Node, frozen=True):
    physical_registers: int
    register_classes: Sequence[str | Named] = ()
    # One for each class. A class beyond a list's end costs 1, and its moves are not eliminated.
    costs: Sequence[int] = ()
    allow_move_elimination: Sequence[bool] = ()
    max_moves_eliminated: int = 0
    zero_moves_only: bool = False


class RetireControlUnit(Node, frozen=True):
    reorder_buffer_size: int
    max_retire_per_cycle: int


class MemoryQueue(Node, frozen=True):
    resource: ResourceRef


class LoadQueue(MemoryQueue, frozen=True):
    pass


class StoreQueue(MemoryQueue, frozen=True):
    pass


NO_BYPASS = "NoBypass"


class InstrStage(Node, frozen=True):
    cycles: int
    # It takes any one of these functional units.
    units: Iterable[str] | str
    time_inc: int = -1
    reserved: bool = False


class InstrItinData(Node, frozen=True):
    itinerary_class: str
    stages: Sequence[InstrStage]
    operand_cycles: Sequence[int] = ()
    bypasses: Iterable[str] | str = ()
    # Negative if the target's C++ counts them.
    uops: int = 1

    def stage_latency(self) -> int:
        """InstrItineraryData::getStageLatency."""
        latency = start = 0
        for stage in self.stages:
            latency = max(latency, start + stage.cycles)
            start += stage.cycles if stage.time_inc < 0 else stage.time_inc
        return latency


class ProcessorItineraries(Node, frozen=True):
    units: Iterable[str] | str
    bypasses: Iterable[str] | str
    data: Sequence[InstrItinData]
    packetizer_namespace: str = ""


class ProcessorModel(Node, frozen=True):
    """A CPU that the target lacks. It stands among the `cpus` of its scheduling model."""

    name: str
    features: Iterable[str | Named] | str | Named = ()
    tune_features: Iterable[str | Named] | str | Named = ()
    # A CPU of the target, whose features it has as well.
    like: str | Named = ""


class ComboFuncData(Node, frozen=True):
    """A functional unit that stands for several."""

    unit: str
    units: Iterable[str] | str


MachinePart = (
    ProcResourceKind | RegisterFile | RetireControlUnit | MemoryQueue | ProcessorItineraries
)
