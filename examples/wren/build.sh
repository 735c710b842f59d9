#!/bin/sh
# Emits Wren's enums and hooks, and compiles them into FOLDER/hooks.
set -eu
here=$(dirname "$0")
out=${1:?usage: build.sh FOLDER}
llvm_config=${LLVM_CONFIG:-llvm-config-22}

mkdir -p "$out"
schedpred emit --model "$here/wren_model.py" --format enums -o "$out/WrenEnums.h"
schedpred emit --model "$here/wren_model.py" -o "$out/WrenHooks.inc"
c++ $("$llvm_config" --cxxflags) -I "$out" "$here/hooks.cpp" -o "$out/hooks" \
  $("$llvm_config" --ldflags --libs)
