def : InstRW<[BWrite<4>], (instregex "MUL")>;
