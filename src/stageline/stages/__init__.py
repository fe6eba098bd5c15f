"""Built-in stages. The file `some_name.py` holds the stage of that type, as the class `SomeName`."""

import pkgutil

COMPONENTS = {
    ("stage", module.name): f"{__name__}.{module.name}:{module.name.title().replace('_', '')}"
    for module in pkgutil.iter_modules(__path__)
    if not module.ispkg
}
