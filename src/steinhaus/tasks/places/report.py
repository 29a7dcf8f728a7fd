"""report.html: the hot spots among places."""

from steinhaus.tables.report.page import picture, render, source_name
from steinhaus.tasks.places.clustering import RADIUS_SHARE, PlaceClustering
from steinhaus.tasks.places.plot import hot_spots, mix_bars

_LISTED, _CARDS = 100, 24


def places_report(result: PlaceClustering, is_page: bool = True) -> str:
    ranked = result.centers.sort_values("per_km2", ascending=False, kind="stable")
    spots = ranked.reset_index().to_dict("records")
    caption = f"Each circle holds {RADIUS_SHARE:.0%} of its spot."
    caption += " Grey places are in none." * bool(result.noise)
    views = [picture("Map", caption, lambda ax: hot_spots(ax, result), (5.8, 4.8))]
    if result.mixes:
        mix, shown = result.mixes[0], ranked.index[:_CARDS].tolist()
        title, size = f"Mix of {mix.column}", (5.2, 1.7 + 0.2 * len(shown))
        views.append(
            picture(
                title, "The densest spot is at the top.", lambda ax: mix_bars(ax, mix, shown), size
            )
        )
    return render(
        "places/report.html",
        is_page,
        source=source_name(result.table),
        result=result,
        n_labelled=sum(result.sizes) + result.noise,
        spots=spots[:_LISTED],
        cards=spots[:_CARDS],
        views=views,
        figure=lambda value: f"{value:,.0f}" if value >= 100 else f"{value:.3g}",
    )
