// A target written for the tests. With ToySchedule.td it uses every construct that is imported.
include "ToyBase.td"
include "ToySchedule.td"
