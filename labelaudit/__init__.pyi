from .core.errors import CannotTellError as CannotTellError
from .core.errors import InputError as InputError
from .core.progress import Progress as Progress
from .core.rules import Rules as Rules
from .core.settings import Settings as Settings
from .jobs.cache import cache_clear as cache_clear
from .jobs.cache import cache_fetch as cache_fetch
from .jobs.cache import cache_info as cache_info
from .jobs.clean import clean as clean
from .jobs.corrupt import corrupt as corrupt
from .jobs.demo import demo as demo
from .jobs.export import export as export
from .jobs.fit_estimator import fit_estimator as fit_estimator
from .jobs.gate import gate as gate
from .jobs.predict import predict as predict
from .jobs.retrain import retrain as retrain
from .jobs.review import review as review
from .jobs.scan import estimate_rate as estimate_rate
from .jobs.scan import scan as scan
from .result import Audit as Audit
from .result import MultiLabelAudit as MultiLabelAudit

__version__: str
