"""The stated limits. Input that exceeds one is rejected with an error that names it."""

MAX_ID_CHARACTERS = 256
MAX_REVIEW_CHARACTERS = 50_000
MAX_REVIEW_CRITERIA = 64
MAX_TITLE_CHARACTERS = 1_000
MAX_ITEM_CATEGORIES = 64
MAX_CRITERION_KEYWORDS = 200
MAX_DECLARED_CRITERIA = 256
MAX_BATCH_ENTRIES = 10_000
MAX_LIST_ITEMS = 1_000
MAX_LIST_OFFSET = 100_000
MAX_VARIANT_CHARACTERS = 64
MAX_DESCRIPTION_CHARACTERS = 20_000
MAX_ITEM_ATTRIBUTES = 64
MAX_ATTRIBUTE_CHARACTERS = 1_000
MAX_ATTRIBUTE_STRINGS = 256
MAX_FILTERS = 32
MAX_FILTER_CHARACTERS = 4_000
MAX_EVENT_TYPES = 256
MAX_EVENT_TYPE_CHARACTERS = 64
MAX_EVENT_WEIGHT = 10
# How many of a user's newest events of each type one request reads.
MAX_EVENTS_PER_TYPE = 1_000
MAX_CLICK_REPORT_DAYS = 366
MAX_COMPLAINT_GROUPS = 200
MAX_JSON_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 2**30

# Memory for reading one file: a base, plus an allowance per byte of the file as sent, up to a maximum.
READ_MEMORY_BASE_BYTES = 256 * 2**20
READ_MEMORY_PER_FILE_BYTE = 64
MAX_READ_MEMORY_BYTES = 4 * 2**30
# In one `POST /sentiment` with evidence, criteria or opinions.
MAX_EVIDENCE_CHARACTERS = 20_000_000
# Per text. A longer list keeps the entries with the highest and the lowest weights.
MAX_EVIDENCE_PHRASES = 1_000
MAX_CRITERION_CLAUSES = 100
# Per text. A longer list keeps the first ones.
MAX_OPINIONS = 1_000
MAX_RESPONSE_BYTES = 64 * 2**20
# Per API process and kind of job (imports, exports, large sentiment batches), running or queued.
MAX_QUEUED_JOBS = 32
