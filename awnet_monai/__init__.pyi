from .engines.bundle import Publisher, start_from
from .engines.log import TrainingLog
from .engines.samples import SampleSet
from .engines.schedules import CosineSchedule, StepSchedule
from .engines.trainer import Trainer
from .engines.validator import Validator
from .errors import report_errors_briefly
from .inference.overlap import OverlapInferer
from .inference.precision import choose_device
from .io.weights import save_model
from .losses.objectives import SupervisedObjective
from .networks.wnet2d import AttentionWNet2D
from .retina.augmentation import RandAppearanced, RandLesionsd, RandPatchd
from .retina.datasets import labelled_photos
from .retina.preprocessing import FindFieldOfViewd, PreparePhotod, ReadPhotod

__version__: str
