# Reads the summary of `coqchk -o`. Fails unless each axiom is the standard library's, and no check was turned off.
# To coqchk, a lemma that ends in `Admitted` is an axiom.

/^\* / { heading = $0 }
/^\* Axioms:/ { summarised = 1 }
/^ +[^ ]/ && !(heading ~ /Axioms/ && $1 ~ /^Coq\./) { print "assumed, not proved: " $1 "  (" heading ")"; failed = 1 }

END {
    if (!summarised) print "coqchk printed no summary"
    exit failed || !summarised
}
