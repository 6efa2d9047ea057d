"""Published next-item methods, each scored under many settings in one pass over the baskets.

Every peer that counts breaks its ties, and fills its empty places, by popularity.
"""

from benchmarks.peers.recommenders.gru4rec import Gru4rec
from benchmarks.peers.recommenders.markov import Markov, OwnMarkov
from benchmarks.peers.recommenders.pernir import Pernir
from benchmarks.peers.recommenders.popularity import DecayedPopularity, Popularity, TopFrequent
from benchmarks.peers.recommenders.tifu import Tifu
from benchmarks.peers.recommenders.vsknn import Vsknn

PEERS = {
    peer.name: peer
    for peer in (
        Popularity,
        DecayedPopularity,
        TopFrequent,
        OwnMarkov,
        Markov,
        Tifu,
        Pernir,
        Vsknn,
        Gru4rec,
    )
}
