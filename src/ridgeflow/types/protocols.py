"""The names of the verification protocols, apart from their code so that the command line starts quickly."""

PROTOCOLS = ("auto", "fvc", "all-pairs", "references")
