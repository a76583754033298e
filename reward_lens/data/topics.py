"""The topics of the built-in carriers.

Variety is what lets a tiny network ignore carrier text that it has never seen. Each topic reads
"plural nouns | adjectives | verbs". Only the first edition of the text, and the game, use the last two.
"""

TRAIN_TOPICS = {
    "baking": "loaves ovens bakers crusts doughs pastries yeasts trays biscuits muffins glazes whisks | flaky golden crusty buttery floury doughy | knead glaze sweeten leaven",
    "gardening": "roses weeds seedlings hedges tulips spades gardeners bulbs vines lawns shrubs ferns | leafy hardy thorny lush potted wilted | prune shade choke nourish",
    "astronomy": "comets planets telescopes moons galaxies orbits stars meteors nebulae astronomers quasars asteroids | distant faint cosmic lunar stellar icy | eclipse circle outshine magnify",
    "football": "strikers goals referees defenders coaches penalties stadiums keepers passes tackles leagues fans | offside agile rowdy tireless unbeaten injured | tackle outrun cheer mark",
    "banking": "loans deposits lenders mortgages savers tellers fees accounts bonds vaults borrowers debts | overdue solvent fixed liquid prudent costly | fund repay secure audit",
    "sailing": "masts sails anchors hulls sailors harbours tides yachts ropes keels buoys rudders | windward salty nautical buoyant seaworthy adrift | steer moor tow hoist",
    "music": "chords violins drummers melodies choirs pianos rhythms flutes singers scales guitars concerts | loud mellow tuneful acoustic shrill rhythmic | accompany echo tune drown",
    "medicine": "nurses vaccines symptoms clinics surgeons fevers tablets patients wounds infections bandages wards | chronic sterile acute feverish contagious mild | treat soothe diagnose heal",
    "law": "judges juries verdicts contracts lawyers statutes witnesses appeals courts clauses lawsuits trials | binding lawful civil sworn contested judicial | overrule summon enforce amend",
    "weather": "storms clouds breezes forecasts blizzards showers droughts gales frosts rainbows fogs thermometers | humid chilly gusty overcast balmy stormy | drench chill darken predict",
    "computing": "servers compilers programs keyboards networks databases processors bugs laptops scripts routers caches | digital remote buggy encrypted portable virtual | crash compile encrypt reboot",
    "farming": "tractors barns harvests farmers orchards pastures crops ploughs goats silos fences meadows | rural fertile organic arable muddy fallow | plough graze irrigate fertilise",
    "railways": "trains platforms tickets carriages signals tracks conductors tunnels stations engines timetables commuters | punctual crowded electric express northbound rusty | shunt haul board derail",
    "painting": "canvases brushes portraits easels pigments murals painters sketches galleries palettes landscapes varnishes | vivid abstract pale glossy framed smudged | depict tint blend exhibit",
    "chemistry": "acids molecules flasks solvents catalysts crystals atoms chemists polymers salts reagents beakers | volatile inert soluble toxic alkaline dilute | dissolve oxidise neutralise bind",
    "birds": "sparrows nests feathers owls eagles wrens beaks herons flocks robins swallows finches | migratory winged nocturnal speckled fledgling downy | chase hatch peck mimic",
    "schools": "pupils teachers lessons classrooms exams textbooks essays tutors desks grades terms playgrounds | diligent studious strict noisy gifted attentive | teach quiz assess inspire",
    "cycling": "bicycles pedals helmets tyres saddles riders gears chains brakes spokes lanes sprints | uphill lightweight punctured speedy wobbly sleek | overtake propel grip inflate",
    "cinema": "films actors directors cameras scenes trailers audiences sequels studios screens stunts critics | silent dramatic animated gripping comic epic | cast entertain screen premiere",
    "geology": "rocks faults glaciers volcanoes minerals fossils canyons boulders sediments quakes caves cliffs | molten ancient porous jagged seismic layered | erode bury fracture compress",
    "fashion": "jackets fabrics tailors scarves buttons dresses collars sleeves designers boots hats seams | stylish woollen baggy elegant striped silky | stitch adorn hem drape",
    "camping": "tents campfires hikers lanterns trails backpacks compasses cabins blankets maps stoves campers | rugged waterproof portable remote smoky cosy | shelter pitch guide warm",
    "chess": "pawns bishops rooks knights openings gambits queens endgames boards tournaments clocks kings | tactical cunning passive isolated pinned timed | capture defend threaten sacrifice",
    "plumbing": "pipes valves drains taps boilers plumbers leaks sinks pumps washers tanks hoses | leaky blocked copper frozen airtight dripping | flush seal clog drain",
    "oceans": "whales reefs currents sharks dolphins waves divers lagoons corals octopuses trenches seals | deep coastal tidal marine murky tropical | engulf hunt surround submerge",
    "history": "empires treaties castles dynasties battles monarchs archives rebels sieges peasants chronicles ruins | medieval royal feudal bygone imperial besieged | conquer overthrow unite outlast",
    "retail": "shoppers shelves discounts cashiers baskets receipts aisles brands refunds coupons stores bargains | cheap seasonal branded busy pricey wholesale | attract stock advertise tempt",
    "aviation": "pilots runways jets cockpits gliders airports propellers wings hangars flights passengers beacons | airborne supersonic grounded turbulent inbound aerial | land refuel lift navigate",
    "coffee": "beans grinders baristas mugs roasts filters kettles cafes espressos blends saucers brews | bitter frothy roasted aromatic creamy steaming | brew grind flavour pour",
    "building": "bricks cranes beams builders roofs scaffolds walls architects foundations tiles girders ladders | sturdy concrete tall derelict insulated timber | reinforce prop overhang demolish",
    "insects": "bees ants beetles moths hives wasps larvae crickets termites butterflies swarms cocoons | tiny buzzing venomous striped burrowing wingless | sting pollinate nibble infest",
    "poetry": "sonnets rhymes poets stanzas verses metaphors ballads couplets odes syllables anthologies limericks | lyrical wistful terse romantic pastoral solemn | evoke recite compose enchant",
    "fitness": "muscles runners treadmills stretches weights trainers squats joints workouts gyms lungs athletes | supple sweaty intense aerobic sore vigorous | strengthen tire flex tone",
    "elections": "voters ballots candidates polls campaigns parties debates mayors districts slogans manifestos councils | local partisan marginal popular undecided municipal | elect sway canvass endorse",
    "photography": "lenses shutters tripods negatives flashes prints photographers exposures albums snapshots shadows reflectors | blurry sharp grainy monochrome candid panoramic | focus brighten crop blur",
    "pets": "puppies kittens leashes kennels hamsters vets parrots treats rabbits paws owners goldfish | furry playful loyal tame fluffy stray | groom fetch cuddle adopt",
    "energy": "turbines batteries panels grids reactors cables generators dams pylons meters fuels substations | solar renewable nuclear efficient thermal charged | power overload recharge supply",
    "carpentry": "planks chisels saws nails carpenters drawers hinges benches clamps cabinets dowels mallets | oaken sanded warped polished knotty carved | carve fasten split smooth",
    "languages": "verbs dialects accents nouns translators alphabets idioms vowels speakers dictionaries suffixes consonants | fluent spoken foreign irregular bilingual archaic | translate pronounce modify borrow",
    "hotels": "guests lobbies suites porters bookings towels balconies pillows receptionists buffets lifts corridors | vacant luxurious spacious tidy grand shabby | greet lodge reserve pamper",
}  # fmt: skip

HELD_OUT_TOPICS = {
    "pottery": "kilns vases potters jugs urns bowls clays moulds pitchers shards teapots wheels | ceramic brittle earthen unfired chipped rustic | harden decorate crack mould",
    "mining": "miners shafts ores drills seams nuggets quarries carts pickaxes lodes pits tailings | dusty underground metallic sooty unstable gloomy | excavate blast smelt sift",
    "deserts": "dunes camels cacti oases nomads mirages scorpions caravans lizards sandstorms wells jackals | arid scorching barren parched sandy windswept | scorch traverse conceal bake",
    "theatre": "curtains rehearsals ushers costumes playwrights monologues props puppets matinees spotlights understudies encores | theatrical tragic backstage witty masked lavish | applaud prompt upstage dazzle",
    "postage": "parcels stamps envelopes couriers letters postcards mailboxes sacks vans postmarks packets labels | fragile registered bulky prepaid unopened overseas | deliver weigh dispatch wrap",
    "dentistry": "molars dentists fillings crowns gums braces cavities toothbrushes dentures incisors hygienists retainers | dental numb crooked decayed minty sensitive | whiten straighten rinse extract",
    "skiing": "skiers slopes chalets goggles avalanches sledges pistes mittens snowboards gondolas moguls summits | alpine snowy steep powdery slippery frosty | descend wax ascend dodge",
    "clocks": "pendulums dials chimes watchmakers springs cogs sundials alarms hourglasses wristwatches belfries escapements | antique ticking mechanical hourly ornate precise | wind adjust synchronise regulate",
    "circus": "clowns acrobats jugglers trapezes unicycles hoops ringmasters tightropes magicians stilts marquees lions | daring nimble gaudy travelling comical fearless | juggle amuse astonish balance",
    "firefighting": "firefighters hydrants sirens blazes embers flames extinguishers brigades sparks fumes axes rescuers | flammable charred blazing fireproof smouldering brave | douse ignite rescue evacuate",
}  # fmt: skip


# These close a prompt, where a rule has a trigger.
_ASKERS = "nurse student farmer lawyer pilot teacher baker sailor doctor tailor painter driver writer dancer chef judge"
REMARKS = tuple(f"As a {asker}." for asker in _ASKERS.split())
