from loopbot.cli.main import main

main()
