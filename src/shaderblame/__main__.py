from shaderblame.cli import main

main()
