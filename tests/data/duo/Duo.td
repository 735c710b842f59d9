include "DuoBase.td"
include "DuoFusions.td"

def FeatureFast : SubtargetFeature<"fast", "IsFast", "true", "", [TuneScaled]>;

def : ProcessorModel<"plain", NoSchedModel, []>;
def : ProcessorModel<"small", NoSchedModel, [], [TuneConstant, TuneExtend]>;
def : ProcessorModel<"large", NoSchedModel, [FeatureFast],
                     [TuneConstant, TuneExtend, TuneOrdered, TuneMixed, TuneInPlace, TuneIndexed,
                      TuneCoded, TuneCalled]>;
