from mieds.cli import main

main(prog_name="mieds")
