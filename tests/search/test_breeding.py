from rtlevolve.core.candidate import Rejected
from rtlevolve.search.breeding import Breeding
from rtlevolve.search.events import Evaluated
from rtlevolve.search.settings import METHODS, SearchSettings
from support import knobs


def test_a_parent_keeps_only_the_nearest_of_endless_misses():
    start = knobs.start(a=9000)
    breeding = Breeding(start, METHODS["climb"], SearchSettings())
    member = breeding.population.start
    for excess in range(190, 0, -1):
        assert breeding.offer(member, [(knobs.setting(start.texts, "a", 9000 + excess),)]) == 1
        offer = member.offers.pop()
        attempt = breeding.attempt(member, offer.proposal, "offered", 0, (offer.idea,))
        miss = Rejected("score", "no gain", cost=start.score.cost + excess)
        breeding.evaluated(Evaluated(attempt, miss, 0.0))
    kept = [offer.proposal[0].title for offer in member.offers]
    assert kept == [f"Set a to {9000 + excess}" for excess in range(97, 0, -1)]
