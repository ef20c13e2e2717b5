from undistracted.cli import main

main()
