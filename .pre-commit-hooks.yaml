# Name the model in your own configuration: args: [--model=llvm/lib/Target/X86/X86.td]
- id: schedpred-check
  name: schedpred check
  description: Reject the scheduling-predicate faults that a commit brings in
  entry: schedpred check --base HEAD
  language: python
  files: \.(td|py)$
  pass_filenames: false
