from vidkg.cli import main

main()
