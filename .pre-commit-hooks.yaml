# Name the model in your own configuration: args: [--model=llvm/lib/Target/X86/X86.td]
- id: schedpred-check
  name: schedpred check
  description: Reject the scheduling-predicate faults that a commit brings in
  entry: schedpred check --base HEAD
  language: python
  files: \.(td|py)$
  pass_filenames: false
# For `pre-commit run --all-files`, where nothing differs from HEAD.
- id: schedpred-check-all
  name: schedpred check, whole model
  description: Reject every fault of the model, old or new
  entry: schedpred check
  language: python
  files: \.(td|py)$
  pass_filenames: false
