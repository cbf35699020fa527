from eqsat.cli import console

console()
