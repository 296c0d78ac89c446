"""Everyday knowledge of what things are for: from "cut paper" to the nouns to look for."""

from dataclasses import dataclass
from typing import NamedTuple

from ground3d_ros.language.plan import Target
from ground3d_ros.language.things import CLASSES, MAX_KINDS, head, name_set, names


@dataclass(frozen=True)
class Purpose:
    verb: str  # a lemma
    particles: tuple[str, ...] = ()  # "on" in "sit on", "cold" in "keep cold"
    patient: Target | None = None  # what it is done to


class _Use(NamedTuple):
    verbs: frozenset[str]
    cues: frozenset[str]  # one must be a particle, the patient or its class; empty if the verb is enough
    kinds: tuple[str, ...]


_STORE = "keep store put place stow stash hold leave set organize organise contain"
# Verbs, cues, kinds. The first row that fits wins.
_USES = tuple(
    _Use(name_set(verbs), name_set(cues), names(kinds))
    for verbs, cues, kinds in (
        ("sit seat perch", "at", "table desk"),
        ("sit seat perch", "", "chair sofa stool bench armchair"),
        ("rest put prop", "foot leg", "ottoman footrest stool"),
        ("rest lay support", "head neck", "pillow cushion"),
        ("sleep nap lie", "", "bed sofa"),
        ("rest relax lounge", "", "sofa armchair bed chair"),
        ("drink sip", "from out with", "cup mug glass bottle"),
        ("get fetch fill", "water", "faucet sink water_cooler"),
        ("drink sip", "", "bottle soda_can cup mug glass"),
        ("pour", "", "cup glass mug jug bowl"),
        ("eat dine", "at", "table"),
        ("eat serve", "from off on out in", "plate bowl"),
        ("eat", "with soup cereal", "fork spoon knife"),
        ("eat snack", "", " ".join(food.replace(" ", "_") for food in CLASSES["food"][:MAX_KINDS])),
        ("stir scoop mix flip", "", "spoon spatula whisk"),
        ("cut chop slice", "on", "cutting_board"),
        ("cut trim snip", "paper string tape hair fabric cardboard thread", "scissors"),
        ("cut", "wood plank", "saw"),
        ("cut", "food fruit vegetable", "knife"),
        ("chop slice peel carve spread", "", "knife"),
        ("cut trim snip", "", "knife scissors"),
        ("make brew", "coffee espresso", "coffee_maker kettle"),
        ("make brew boil heat", "tea water", "kettle pot"),
        ("make toast", "toast bread", "toaster"),
        ("make blend", "smoothie", "blender"),
        ("make", "call", "phone"),
        ("make", "copy", "copier printer"),
        ("heat warm", "room house", "radiator heater fireplace"),
        ("keep stay get", "warm", "blanket radiator heater jacket"),
        ("heat reheat warm defrost", "", "microwave oven stove"),
        ("bake roast", "", "oven"),
        ("fry boil", "", "pan pot stove"),
        ("cook", "", "stove oven microwave pot pan"),
        ("freeze", "", "freezer refrigerator"),
        ("chill refrigerate", "", "refrigerator"),
        ("cool", "food drink", "refrigerator"),
        ("cool ventilate", "", "fan air_conditioner window"),
        ("throw toss dump discard dispose bin chuck", "", "trash_can recycling_bin"),
        ("recycle", "", "recycling_bin"),
        (_STORE, "trash garbage rubbish waste litter wrapper", "trash_can recycling_bin"),
        (_STORE, "cold cool fresh frozen milk meat cheese butter yogurt egg leftover", "refrigerator"),
        (_STORE, "tableware", "cabinet shelf dishwasher sink"),
        (_STORE, "dirty laundry", "laundry_basket"),
        (_STORE, "footwear", "shoe_rack closet"),
        (_STORE, "clothing bedding", "dresser wardrobe closet drawer"),
        (_STORE, "book magazine", "bookshelf shelf"),
        (_STORE, "flower", "vase"),
        (_STORE, "document file paper folder", "filing_cabinet drawer desk"),
        (_STORE, "cutlery", "drawer"),
        (_STORE, "tool", "toolbox drawer"),
        ("keep store stow stash", "food", "refrigerator cabinet"),
        ("hold contain carry", "drink liquid", "cup mug bottle glass jug"),
        ("put place set leave", "in into inside away", "box basket drawer cabinet bag"),
        ("put place set leave", "", "table desk counter shelf"),
        ("keep store stow stash organize organise", "", "cabinet shelf drawer box"),
        ("carry pack transport", "", "bag backpack box basket suitcase"),
        ("hang", "", "hook coat_rack hanger towel_rack"),
        ("wash clean do", "clothing", "washing_machine"),
        ("wash clean do", "tableware cutlery", "sink dishwasher"),
        ("wash", "with", "soap sponge"),
        ("wash", "hair body myself", "shower bathtub"),
        ("wash rinse", "", "sink"),
        ("take have", "shower bath", "shower bathtub"),
        ("take have", "nap rest", "bed sofa"),
        ("take have", "seat", "chair sofa stool bench"),
        ("take", "photo picture", "camera phone"),
        ("take", "note", "notebook pen"),
        ("bathe shower", "", "shower bathtub"),
        ("pee urinate", "", "toilet"),
        ("brush clean", "tooth", "toothbrush"),
        ("brush comb", "hair", "hairbrush comb"),
        ("dry", "hair", "hair_dryer towel"),
        ("dry", "clothing", "dryer drying_rack"),
        ("dry", "", "towel paper_towel"),
        ("blow wipe", "nose", "tissue_box"),
        ("clean", "floor carpet rug", "broom mop vacuum_cleaner"),
        ("sweep mop vacuum", "", "broom mop vacuum_cleaner"),
        ("clean wipe scrub", "", "sponge cloth paper_towel"),
        ("write draw sketch", "on in", "paper notebook whiteboard"),
        ("write draw sketch sign", "", "pen pencil marker"),
        ("erase", "", "eraser"),
        ("read", "", "book magazine newspaper"),
        ("work study", "", "desk table"),
        ("type", "", "keyboard laptop"),
        ("print copy scan", "", "printer"),
        ("call phone ring", "", "phone"),
        ("browse check send", "internet web email", "laptop computer phone tablet"),
        ("check tell see know show", "time", "clock watch"),
        ("see check look", "myself reflection appearance face", "mirror"),
        ("look see", "outside out", "window"),
        ("change", "channel", "remote_control"),
        ("watch", "", "television monitor laptop"),
        ("listen hear", "", "speaker headphones radio"),
        ("play", "music song", "speaker radio piano guitar"),
        ("play", "", "toy ball game_controller"),
        ("charge plug power", "", "outlet power_strip charger"),
        ("turn switch", "light", "light_switch"),
        ("give provide make emit produce", "light", "lamp ceiling_light"),
        ("light illuminate brighten", "", "lamp ceiling_light"),
        ("block keep", "sun sunlight light", "curtain blinds"),
        ("put fight extinguish", "fire flame", "fire_extinguisher"),
        ("cover", "myself", "blanket"),
        ("wear", "foot", "shoe slipper sock"),
        ("wear", "", "jacket shirt coat hat shoe"),
        ("water", "", "watering_can"),
        ("climb reach stand step", "", "ladder stool"),
        ("exit leave enter", "", "door"),
        ("get go", "out outside", "door"),
        ("hammer drive pound", "nail", "hammer"),
        ("tighten loosen turn", "bolt nut", "wrench pliers"),
        ("tighten loosen unscrew screw drive", "", "screwdriver drill"),
        ("drill", "", "drill"),
        ("make", "hole", "drill"),
        ("weigh", "", "scale"),
        ("measure", "", "tape_measure ruler"),
        ("stick glue tape staple fasten", "", "tape glue stapler"),
        ("iron", "", "iron ironing_board"),
        ("unlock lock", "", "key"),
        ("open", "wine beer", "bottle_opener corkscrew"),
        ("open", "can tin", "can_opener"),
        ("open", "parcel package envelope letter", "scissors knife"),
    )
)
_PART_USES = {
    verb: names(kinds)
    for verbs, kinds in (
        ("open close shut pull", "handle knob"),
        ("hold grab grip grasp carry lift pick", "handle"),
        ("turn twist rotate", "knob handle dial"),
        ("press push start switch", "button switch"),
        ("flush", "flush_handle button"),
        ("sit", "seat"),
        ("lean", "backrest"),
        ("pour", "spout"),
        ("cut", "blade"),
        ("roll", "wheel"),
        ("type", "keyboard"),
        ("lock unlock", "lock"),
        ("cover", "lid"),
        ("unscrew", "cap lid"),
        ("support stand", "leg base"),
    )
    for verb in names(verbs)
}
_LIDDED = name_set("bottle jar pot box bin tin laptop toilet container")
_BODY_RESTS = {"arm": ("armrest",), "elbow": ("armrest",), "back": ("backrest",)}
VERBS = frozenset(verb for use in _USES for verb in use.verbs) | frozenset(_PART_USES)


def things_for(purpose: Purpose) -> tuple[str, ...]:
    """Whole things that serve the purpose; empty if none is known."""
    cues = set(purpose.particles)
    if patient := purpose.patient:
        nouns = {patient.noun, head(patient.noun)}
        cues |= nouns | set(patient.attributes) | {name for name, kinds in CLASSES.items() if nouns & set(kinds)}
    return next((use.kinds for use in _USES if purpose.verb in use.verbs and (not use.cues or use.cues & cues)), ())


def is_body_rest(purpose: Purpose) -> bool:
    return (
        purpose.verb in ("rest", "put", "lean") and purpose.patient is not None and purpose.patient.noun in _BODY_RESTS
    )


def parts_for(purpose: Purpose) -> tuple[str, ...]:
    """The parts that one uses to do it; empty if none is known."""
    patient = head(purpose.patient.noun) if purpose.patient else ""
    if is_body_rest(purpose):
        return _BODY_RESTS[patient]
    if purpose.verb in ("open", "close") and patient in _LIDDED:
        return ("lid", "cap")
    if purpose.verb == "turn" and {"on", "off"} & set(purpose.particles):
        return ("switch", "button", "knob")
    return _PART_USES.get(purpose.verb, ())
