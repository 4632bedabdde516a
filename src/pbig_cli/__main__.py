from pbig_cli.main import main

main()
