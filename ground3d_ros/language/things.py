"""Everyday knowledge of nouns. It settles doubtful readings and expands classes; any other noun is still a noun."""


def names(listing: str) -> tuple[str, ...]:
    """The entries of a listing, in which `_` joins the words of a compound."""
    return tuple(entry.replace("_", " ") for entry in listing.split())


def name_set(listing: str) -> frozenset[str]:
    return frozenset(names(listing))


# The commonest members come first: a class stands for its first MAX_KINDS.
MAX_KINDS = 12
_CLASS_LISTINGS = {
    "furniture furnishing": """chair table sofa bed desk cabinet shelf dresser stool bench nightstand wardrobe armchair
        couch bookshelf bookcase ottoman cupboard sideboard crib cot recliner futon footstool footrest night_stand
        side_table end_table coffee_table dining_table high_chair rocking_chair folding_chair filing_cabinet
        chest_of_drawers love_seat bunk_bed shelving_unit standing_desk changing_table dressing_table""",
    "seating": "chair sofa stool bench armchair ottoman",
    "appliance kitchen_appliance household_appliance": """refrigerator microwave oven stove dishwasher toaster kettle
        washing_machine dryer coffee_maker blender vacuum_cleaner fridge freezer washer cooker mixer iron heater fan
        air_conditioner air_fryer mini_fridge water_cooler range_hood""",
    "electronics electronic_device device gadget": """laptop monitor television phone keyboard mouse printer tablet
        speaker camera remote_control computer tv telephone router projector headphones charger console copier scanner
        remote controller webcam microphone hard_drive calculator""",
    "fruit": "apple banana orange pear lemon peach grape strawberry plum lime melon pineapple mango kiwi cherry",
    "vegetable veggie": "carrot tomato potato onion cucumber pepper broccoli lettuce cabbage corn garlic",
    "food snack grocery": """apple banana orange bread sandwich cereal_box cookie cracker_box canned_food cake pizza
        chocolate cheese egg meat fish soup rice pasta cereal cracker candy chip butter yogurt sugar salt leftover
        dinner lunch breakfast meal hot_dog""",
    "drink beverage": """bottle soda_can cup juice_carton mug water milk juice coffee tea soda beer wine
        orange_juice""",
    "tableware dishware crockery dish": "plate bowl cup mug glass saucer jug pitcher teapot tray",
    "cutlery silverware utensil": "fork knife spoon spatula ladle whisk tongs chopstick",
    "cookware kitchenware": "pot pan kettle baking_tray colander cutting_board frying_pan wok rolling_pin",
    "tool": """hammer screwdriver wrench pliers drill saw scissors tape_measure clamp knife spanner chisel level file
        ruler shovel rake measuring_tape""",
    "container": "box bottle bowl basket bin jar can bag bucket cup crate pot tin carton tub case vase",
    "clothing garment apparel": """shirt jacket coat trousers sweater dress hat sock shoe scarf clothes jeans pants
        shorts glove skirt tie belt cap hoodie laundry underwear towel""",
    "footwear": "shoe boot slipper sandal sneaker",
    "luggage baggage": "suitcase backpack bag briefcase handbag purse",
    "stationery office_supply": "pen pencil marker notebook stapler eraser ruler scissors tape folder paper envelope",
    "toiletry": "toothbrush toothpaste soap shampoo razor deodorant lotion comb hairbrush toilet_paper",
    "bedding linen": "pillow blanket sheet duvet quilt comforter",
    "lighting light_source": "lamp ceiling_light chandelier candle flashlight light",
    "decoration decor ornament": "picture painting vase plant sculpture candle poster clock figurine photo",
    "artwork art": "painting picture poster sculpture drawing",
    "instrument musical_instrument": "guitar piano violin drum flute trumpet",
    "vehicle": "car bicycle truck motorcycle scooter bus forklift van bike",
    "animal pet": "cat dog bird rabbit horse",
}
CLASSES = {name: names(members) for heads, members in _CLASS_LISTINGS.items() for name in names(heads)}

# Fixed to their whole, so that "the knob on the door" is a part of the door and not a thing that lies on it.
FIXED_PARTS = name_set("""handle knob button leg armrest backrest headrest hinge drawer spout wheel caster dial latch
    lever rim nozzle trigger zipper strap blade burner headboard footboard pedal keyhole doorknob""")
PARTS = FIXED_PARTS | name_set("""seat back arm top bottom front side base lid cap door screen shade cushion frame
    cord cable neck tip edge corner surface shelf key lock tap faucet tank label cover foot head body panel rail
    tabletop stand switch leaf stem pocket sleeve display lens port""")
PLURAL_ONLY = name_set("""blinds clothes scissors glasses sunglasses eyeglasses goggles headphones earphones earbuds
    pliers tongs tweezers shears clippers trousers pants jeans shorts pajamas pyjamas binoculars stairs drapes scales
    electronics bellows calipers overalls tights leggings""")
CONTAINERS = frozenset(CLASSES["container"]) | name_set("""drawer cabinet cupboard fridge refrigerator freezer oven
    microwave sink closet wardrobe mug glass pan backpack suitcase dishwasher toolbox hamper""")
PICTURES = name_set("picture photo photograph painting poster drawing portrait image map statue model print")
PEOPLE = name_set("person man woman child kid baby boy girl guest friend")
STRUCTURE = name_set("floor ground wall ceiling")
EVERYDAY = frozenset(
    {member for members in CLASSES.values() for member in members}
    | set(CLASSES)
    | PARTS
    | PLURAL_ONLY
    | CONTAINERS
    | PICTURES
    | PEOPLE
    | STRUCTURE
    | name_set("""window curtain rug carpet mat mirror toilet bathtub bath shower counter countertop radiator
    fireplace whiteboard blackboard board rack hook hanger ladder step staircase railing doorway pillar column pipe
    vent outlet socket plug sign book magazine newspaper binder document card wallet watch umbrella toy ball doll
    block cube cone cart trolley pallet barrel broom mop brush sponge cloth napkin tissue dispenser holder mattress
    flower tree cooler machine unit tower station extinguisher alarm detector thermostat battery bulb wire rope chain
    screw bolt nut nail glue opener maker cleaner bleach detergent mustard ketchup spray trash garbage rubbish dustbin
    trashcan wastebasket windowsill sill ledge island vanity locker safe stall divider partition pad platform pole
    post gate fence coaster thermos flask package parcel packet pack helmet mask medicine pill scale treadmill
    dumbbell stroller wheelchair easel tripod shredder workbench aquarium cage coin ring chest gripper kitchen
    bathroom office trash_can recycling_bin watering_can ironing_board white_board black_board front_door back_door
    sliding_door back_pack top_hat light_switch light_bulb light_fixture paper_towel paper_clip drinking_fountain
    vending_machine sewing_machine sleeping_bag shopping_bag shopping_cart drying_rack first_aid first_aid_kit
    ball_bearing tv_set chess_set drum_set tea_set wall_hanging sticky_note note glass_cleaner plastic_wrap
    rubber_band red_pepper green_pepper green_bean black_pepper smoke_detector power_strip throw_pillow potted_plant
    stuffed_animal teddy_bear soft_drink pull_up_bar pick_up_truck walk_in_closet""")
)
EVERYDAY_WORDS = frozenset(word for name in EVERYDAY for word in name.split())

# All that the robot has seen: "in the room" adds nothing to a question.
SCENE = name_set("room scene view sight area space place environment surroundings surrounding vicinity video scan")
# A map of surfaces does not say where these begin and end.
ROOMS = name_set("""kitchen bathroom bedroom livingroom living_room dining_room office hall hallway corridor garage
    restroom washroom lounge lobby basement attic house home apartment building classroom lab laboratory warehouse
    garden backyard entryway entrance upstairs downstairs outside pantry workroom workshop suite""")
KNOWN_WORDS = EVERYDAY_WORDS | SCENE | ROOMS
REGIONS = name_set(
    "corner end side edge middle center centre row foot head part half section front back rear top bottom"
)
# Nothing that a camera can outline.
ABSTRACT = name_set("""time date day year weather temperature price cost value weight mass age name brand make type
    kind sort style material texture pattern shape purpose use function meaning reason answer question joke story song
    music news idea problem way life love help owner condition state status speed capacity amount total number sum
    average difference ratio angle orientation direction position location area perimeter circumference radius color
    colour size height width length depth thickness volume distance gap dimension measurement order appearance mood
    smell sound noise level_of capital password email message truth yard mile kilometer kilometre litre liter gallon
    kilogram kilo gram pound ounce pixel degree percent dollar euro second minute hour inch centimeter centimetre m ft
    millimeter millimetre metre cm mm km today tomorrow yesterday world fact example general nap break look rundown
    summary description overview list information detail report explanation estimate guess segmentation opinion advice
    instruction""")


def head(noun: str) -> str:
    """The word that says what a compound is: "table" in "coffee table", "bottle" in "bottle of water"."""
    return noun.partition(" of ")[0].rpartition(" ")[2]


def is_room(noun: str) -> bool:
    return head(noun) in ROOMS or (head(noun) in SCENE and noun not in EVERYDAY and head(noun) != "place")


def is_region(noun: str) -> bool:
    """Whether it names a place on something, as "left corner" does. A "table top" is a thing."""
    return head(noun) in REGIONS and not noun.endswith(" top")


def is_abstract(noun: str) -> bool:
    return head(noun) in ABSTRACT and noun not in EVERYDAY and noun.replace(" ", "") not in EVERYDAY
