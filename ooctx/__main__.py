from ooctx.cli import main

main(prog_name="ooctx")
