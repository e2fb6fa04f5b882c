from pauca.cli import main

main()
