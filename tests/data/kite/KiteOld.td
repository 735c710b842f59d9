def OldUnit : FuncUnit;
def OldItineraries
    : ProcessorItineraries<[OldUnit], [], [InstrItinData<IIC_ALU, [InstrStage<2, [OldUnit]>]>]>;
