from watchbill.cli import main

main(prog_name="watchbill")
