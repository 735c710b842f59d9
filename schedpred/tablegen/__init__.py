"""Models in, through the user's llvm-tblgen."""
