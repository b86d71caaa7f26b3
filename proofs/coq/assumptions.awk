# Reads the summary of `coqchk -o`. Fails unless each axiom is named below, and no check was turned off.
# To coqchk, a lemma that ends in `Admitted` is an axiom. A name's place proves nothing: the standard library itself
# has an axiom of False, in Coq.Compat.AdmitAxiom.

function allow(module, names,    list, i) {
    split(names, list)
    for (i in list) allowed[module "." list[i]] = 1
}

BEGIN {
    # The four axioms of the classical real numbers.
    allow("Coq.Logic.Classical_Prop", "classic")
    allow("Coq.Logic.FunctionalExtensionality", "functional_extensionality_dep")
    allow("Coq.Reals.ClassicalDedekindReals", "sig_forall_dec sig_not_dec")
    # These are defined and proved, but a module's signature hides their bodies, so coqchk lists them too.
    allow("Coq.Reals.Rdefinitions.RbaseSymbolsImpl", "R Rabst Rrepr Rquot1 Rquot2 R0 R1 Rplus Rmult Ropp Rlt")
    allow("Coq.Reals.Rdefinitions.RbaseSymbolsImpl", "R0_def R1_def Rplus_def Rmult_def Ropp_def Rlt_def")
    allow("Coq.Reals.Rdefinitions.RinvImpl", "Rinv Rinv_def")
    allow("Coq.ssr.ssrunder.Under_rel", "Under_rel Under_rel_from_rel Under_relE under_rel_done")
    allow("Coq.ssr.ssrunder.Under_rel", "Over_rel over_rel over_rel_done")
}

/^\* / { heading = $0 }
/^\* Axioms:/ { summarised = 1 }
/^ +[^ ]/ && !(heading ~ /Axioms/ && $1 in allowed) { print "assumed, not proved: " $1 "  (" heading ")"; failed = 1 }

END {
    if (!summarised) print "coqchk printed no summary"
    exit failed || !summarised
}
