from texcore.cli import main

main()
