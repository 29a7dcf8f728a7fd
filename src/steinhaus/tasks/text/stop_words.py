"""Words that hold a sentence together and say nothing of its subject.

Only function words: a ticket's "system", "call", "fire" or "down" is what it is about.
"""

from collections.abc import Mapping

_ENGLISH = """
about above across after again against all almost along already also although always am among an and
another any anyone anything are aren around as at be became because become becomes been before
behind being below between beyond both but by can cannot could couldn did didn do does doesn doing
don done during each either else enough etc even ever every everyone everything few for from further
get gets getting got had hadn has hasn have haven having he hence her here hers herself him himself
his how however if in indeed instead into is isn it its itself just least less ll many may me
meanwhile might more moreover most mr mrs ms much must my myself neither never nevertheless no nor
not nothing now of off often on once one only onto or other others otherwise our ours ourselves out
over own per perhaps please quite rather re really said same say says several shall she should
shouldn since so some someone something sometimes still such than that the their theirs them
themselves then there therefore these they this those though through throughout thus to too toward
towards under unless until up upon us ve very via was wasn we well were weren what whatever when
whenever where whereas whether which while who whoever whom whose why will with within without would
wouldn yes yet you your yours yourself yourselves
"""
_GERMAN = """
ab aber alle allem allen aller allerdings alles als also am an andere anderem anderen anderer
anderes ans auch auf aufs aus außer außerdem bald bei beide beiden beim bereits bin bis bisher bist
bitte bzw da dabei dadurch dafür dagegen daher damit danach dann daran darauf daraus darf darin
darüber darum darunter das dass davon davor dazu dein deine deinem deinen deiner dem demnach den
denen denn dennoch der deren derzeit des deshalb dessen dich die dies diese diesem diesen dieser
dieses dir doch dort du durch dürfen dürfte eben eher ein eine einem einen einer eines einige
einigen einmal er erst es etwa etwas euch euer eure fast für gab ganz gar geben gegen gegenüber geht
gewesen geworden gibt hab habe haben hast hat hatte hatten hätte hätten her hier hin hinter ich ihm
ihn ihnen ihr ihre ihrem ihren ihrer ihres im immer in indem ins ist ja je jede jedem jeden jeder
jedes jedoch jene jenen jener jetzt kann kannst kein keine keinem keinen keiner können könne konnte
konnten könnte könnten laut mal man manche mehr mein meine meinem meinen meiner mich mir mit möchte
muss müsse müssen musste nach nachdem neben nein nicht nichts nie noch nun nur ob obwohl oder oft
ohne rund sagt sagte schon sehr sei seien sein seine seinem seinen seiner seines seit selbst sich
sie sind so sogar solche solchen soll sollen sollte sollten sondern sonst sowie sowohl statt trotz
über um und uns unser unsere unserem unseren unserer unter viel viele vielen vom von vor wann war
waren wäre wären warum was weder wegen weil weiter weitere weiteren welche welchem welchen welcher
welches wem wen wenig weniger wenn wer werde werden wie wieder will wir wird wo wohl wollen wollte
worden wurde wurden würde würden während zu zudem zum zur zwar zwischen
"""
STOP_WORDS = {
    "english": frozenset(_ENGLISH.split()),
    "german": frozenset(_GERMAN.casefold().split()),
}
LANGUAGES = "auto", *STOP_WORDS, "none"
# These say nothing about the language.
_IN_BOTH = (STOP_WORDS["english"] & STOP_WORDS["german"]) | {"bin", "die", "hat", "man", "war"}
_LEAST_SHARE = 0.04  # of all words; running text has ten times as many stop words


def find_languages(language: str, counts: Mapping[str, int]) -> list[str]:
    """Return the languages whose stop words apply. German "war" and "die" are English words too."""
    if language != "auto":
        return [language] if language in STOP_WORDS else []
    least = _LEAST_SHARE * sum(counts.values())
    return [
        name
        for name, words in STOP_WORDS.items()
        if sum(counts.get(word, 0) for word in words - _IN_BOTH) > least
    ]
