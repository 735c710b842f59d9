def ADD : Instruction { let SchedRW = [WriteALU]; }
def MUL : Instruction { let SchedRW = [WriteMul]; }
def XOR : Instruction { let SchedRW = [WriteALU]; }
