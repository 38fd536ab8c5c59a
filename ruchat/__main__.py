from ruchat.cli.main import main

main()
