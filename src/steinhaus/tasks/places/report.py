"""report.html: the hot spots among places."""

from steinhaus.tables.privacy.rule import public_notes
from steinhaus.tables.report.page import picture, render, source_name
from steinhaus.tasks.places.clustering import RADIUS_SHARE, PlaceClusters
from steinhaus.tasks.places.globe import position_text
from steinhaus.tasks.places.plot import hot_spots, mix_bars

_LISTED, _DETAILED = 100, 24


def places_report(result: PlaceClusters, is_page: bool) -> str:
    ranked = result.centers.sort_values("per_km2", ascending=False, kind="stable")
    spots = ranked.reset_index().to_dict("records")
    caption = f"Each circle holds {RADIUS_SHARE:.0%} of its spot."
    caption += " Grey places are in none." * bool(result.noise)
    views = [picture("Map", caption, hot_spots(result))]
    if result.mixes:
        mix = result.mixes[0]
        bars = mix_bars(mix, ranked.index[:_DETAILED].tolist())
        views.append(picture(f"Mix of {mix.column}", "The densest spot is at the top.", bars))
    return render(
        "places/report.html",
        is_page,
        source=source_name(result.table),
        result=result,
        n_labelled=sum(result.sizes) + result.noise,
        spots=spots[:_LISTED],
        detailed=spots[:_DETAILED],
        views=views,
        position=position_text,
        notes=public_notes(result.notes, result.table),
        figure=lambda value: f"{value:,.0f}" if value >= 100 else f"{value:.3g}",
    )
