from schedpred.cli import main

main()
