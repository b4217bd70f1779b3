from ridgeflow.cli.main import main

main()
