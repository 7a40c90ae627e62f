"""What the analyser knows of English beyond its stemmer."""

_STOP_WORDS = """
a about above after again against all also am an and any are aren't as at be because been before being
below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't done down
during each few for from further had hadn't has hasn't have haven't having he her here hers herself him
himself his how i if in into is isn't it its itself just me might more most must my myself no nor not of
off on once only or other our ours ourselves out over own same shall she should shouldn't so some such than
that the their theirs them themselves then there these they this those through to too under until up us
very was wasn't we were weren't what when where which while who whom whose why will with won't would
wouldn't you your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# The stemmer strips endings, so it cannot tell that "bought" answers "what did we buy?". Forms that are
# also common words of their own, such as "left", "saw" and "rose", are not listed.
_IRREGULAR = """
become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn drink:drank drive:drove,driven
eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown foot:feet
forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown
hang:hung hear:heard hide:hid,hidden hold:held index:indices keep:kept know:knew,known learn:learnt lend:lent
lose:lost make:made man:men mean:meant meet:met mouse:mice pay:paid rebuild:rebuilt rewrite:rewrote,rewritten
ride:rode,ridden run:ran say:said see:seen seek:sought sell:sold send:sent shoot:shot show:shown
sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen
swim:swam,swum take:took,taken teach:taught tell:told think:thought throw:threw,thrown tooth:teeth
understand:understood wake:woke,woken wear:wore,worn win:won woman:women write:wrote,written
"""
BASE_FORMS = {
    form: base
    for base, _, forms in (entry.partition(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}
