"""Mapping of fields to columns by header name. `column_inference` maps the remaining fields by their values."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from inkstar.data.corpus import TEXT_FIELDS
from inkstar.files.diagnostics import InvalidFileError
from inkstar.files.options import ReadOptions, RecordKind
from inkstar.files.values import MAX_PARSED_LENGTH

type AliasRanks = list[list[str]]  # normalized headers, the best rank first
type Aliases = dict[str, AliasRanks]

_ITEM_IDS = (
    "itemid|parentasin|productid goodsid movieid filmid bookid gameid appid hotelid businessid shopid restid skuid "
    "asin 商品id 商品编号 商品编码 商品編號 产品id 产品编号 產品id 產品編號 物品id 电影id 電影id 影片id 图书id 游戏id "
    "酒店id 店铺id 商户id 商家id 餐厅id|item product sku isbn movie 商品 产品 产品型号 货号"
)
_ITEM_TITLES = (
    "itemtitle|itemname producttitle productname goodsname movietitle moviename booktitle gamename appname hotelname "
    "商品名称 商品名 商品标题 商品名稱 产品名称 產品名稱 物品名称 电影名 电影名称 影片名 片名 书名 游戏名 游戏名称 "
    "酒店名称|shopname businessname 店铺名称 商户名称 商家名称 店名"
)
_ITEM_CATEGORIES = "itemcategories itemcategory productcategory 商品分类 商品类别 商品类目 商品分類"
_DATES = "date reviewdate 日期 评论日期 评价日期 发布日期 評論日期"
_TIMES = (
    "createdat|timestamp unixreviewtime|datetime created createtime createdtime creationtime postedat "
    "publishedat reviewtime commenttime 发布时间 评论时间 评价时间 点评时间 创建时间 发表时间 發布時間 發佈時間 "
    f"評論時間 評價時間 时间戳|{_DATES}|time 时间 時間"
)
_USER_IDS = (
    "userid|uid customerid reviewerid authorid memberid buyerid 用户id 用户编号 用戶id 用戶編號 使用者id "
    "会员id 会员编号 會員id 會員編號 买家id 客户id 客户编号|user customer reviewer author 用户 用戶 使用者 评论者 "
    "评论人 评价人 买家|username reviewername customername authorname 用户名 用户名称 用戶名 会员名|nickname 昵称 "
    "用户昵称 买家昵称 暱稱"
)


def _build_aliases(**fields: str) -> Aliases:
    """Split each field's names into ranks at `|`. Two columns of the same rank are ambiguous."""
    return {field: [rank.split() for rank in names.split("|")] for field, names in fields.items()}


COLUMN_ALIASES: dict[RecordKind, Aliases] = {
    "reviews": _build_aliases(
        id="reviewid commentid 评论id 评价id 评论编号 评价编号 評論id 評論編號|id",
        user_id=_USER_IDS,
        item_id=f"{_ITEM_IDS}|{_ITEM_TITLES}",
        title="reviewtitle reviewheadline reviewsummary commenttitle headline 评论标题 评价标题 点评标题 評論標題",
        text="text|reviewtext reviewbody reviewcontent commenttext commentcontent 评论内容 评价内容 点评内容 评论文本 "
        "评论正文 短评内容 評論內容 評價內容|content body 内容 內容 正文 文本 短评|review comment 评论 点评 評論|"
        "comments reviews feedback 评价 評價 留言",
        pros="pros|advantages 优点 優點 最满意",
        cons="cons|disadvantages 缺点 缺點 最不满意",
        rating="rating|stars star starrating overallrating reviewrating userrating 评分 評分 星级 星級 用户评分 "
        "总体评分 总评分 评价星级 评论星级 打分|score overall rate reviewscore 分数 得分",
        criteria="criteria",
        created_at=_TIMES,
        reply_to="replyto|inreplyto replytoid 回复对象",
        item_title=_ITEM_TITLES,
        item_categories=_ITEM_CATEGORIES,
    ),
    "items": _build_aliases(
        id=f"{_ITEM_IDS}|id|编号|key",
        title=f"title|{_ITEM_TITLES}|name 名称 标题 名稱 標題",
        categories=f"categories|{_ITEM_CATEGORIES}|category genres genre 分类 类别 类目 分類 類別|tags 类型 标签|class",
        hidden="hidden|ishidden 隐藏 是否隐藏 下架",
        description="description|itemdescription productdescription 商品描述 商品介绍|desc 描述 简介 簡介 介绍|"
        "overview synopsis summary|comment",
        published_at="publishedat",
        attributes="attributes",
    ),
    "events": _build_aliases(
        id="eventid|id",
        user_id=f"{_USER_IDS}|visitorid personid",
        item_id=_ITEM_IDS,
        type="eventtype feedbacktype|eventname behaviortype behaviourtype actiontype interactiontype 行为类型 事件类型|"
        "event behavior behaviour action interaction 行为 事件|type",
        created_at=_TIMES,
        recommendation_id="recommendationid",
    ),
}
# Review fields without aliases: they are mapped by their values, or by the user.
MODERATION_FIELDS = ("hidden", "approved")
REQUIRED_FIELDS: dict[RecordKind, tuple[str, ...]] = {
    "reviews": ("user_id", "item_id"),
    "items": ("id",),
    "events": ("user_id", "item_id", "type"),
}
KNOWN_HEADERS = {
    name for aliases in COLUMN_ALIASES.values() for ranks in aliases.values() for rank in ranks for name in rank
}
TEXT_HEADERS = {name for field in TEXT_FIELDS for rank in COLUMN_ALIASES["reviews"][field] for name in rank}
CRITERION_PREFIX = "criteria."
ATTRIBUTE_PREFIX = "attributes."
MAP_FIELDS = ("criteria", "attributes")  # each member can have a column, such as criteria.NAME
CRITERION_HEADER_PATTERN = re.compile(
    r"(?i:criteria)\.(.+)|(口味|环境|服务|质量|物流|价格|性价比|位置|卫生|设施|包装|配送)(?:评分|星级)"
)
# A remark in brackets, or the type that RecBole appends.
HEADER_SUFFIX_PATTERN = re.compile(r"(?<=.)(?:[(\[].*[)\]]\W*|:(?:token|float)(?:_seq)?)$")
TIME_OF_DAY_FIELD = "time_of_day"  # the time column that complements a date column


@lru_cache(maxsize=1024)
def normalize_header(header: str) -> str:
    """Return one name for `User ID`, `userId`, `ＵＳＥＲ_ID (required)` and `user_id:token`."""
    text = unicodedata.normalize("NFKC", header[:MAX_PARSED_LENGTH]).strip()
    return re.sub(r"[\W_]", "", HEADER_SUFFIX_PATTERN.sub("", text)).casefold()


def count_known_headers(cells: Sequence[str], options: ReadOptions) -> int:
    """Return how many distinct `cells` are an alias or a header that `options.columns` names."""
    names = {normalize_header(cell) for cell in cells} - {""}
    return len(names & (KNOWN_HEADERS | set(map(normalize_header, options.columns.values()))))


def list_headers(headers: Sequence[str]) -> list[str]:
    return [header.strip() for header in headers if header.strip()]


def _find_best_ranked(headers: Sequence[str], ranks: AliasRanks) -> list[int]:
    """Return the indices of the headers in the first rank that has any."""
    for rank in ranks:
        if indices := [index for index, header in enumerate(headers) if normalize_header(header) in rank]:
            return indices
    return []


def _find_by_name(headers: Sequence[str], name: str) -> list[int]:
    if exact_matches := [index for index, header in enumerate(headers) if header.strip() == name]:
        return exact_matches
    return _find_best_ranked(headers, [[normalize_header(name)]]) if normalize_header(name) else []


def infer_kind(headers: Sequence[str], options: ReadOptions) -> RecordKind:
    """Tell reviews from items by the headers. Only the values tell events from reviews."""

    def has_any(kind: RecordKind, *fields: str) -> bool:
        given_fields = {*options.columns, *options.constants}
        return any(field in given_fields or _find_best_ranked(headers, COLUMN_ALIASES[kind][field]) for field in fields)

    if options.kind:
        return options.kind
    if has_any("events", "user_id"):
        return "reviews"
    # A title beside a text can be a review's, but categories and `hidden` without a user describe an item.
    if has_any("items", "categories", "hidden") and not (has_any("reviews", "text") and has_any("reviews", "rating")):
        return "items"
    describes_item = has_any("items", "title", "description", "attributes") or any(
        name.startswith(ATTRIBUTE_PREFIX) for name in (*headers, *options.columns)
    )
    return "items" if describes_item and not has_any("reviews", "text", "pros") else "reviews"


def validate_field_names(kind: RecordKind, options: ReadOptions) -> None:
    """Reject a field in `options.columns` or `options.constants` that records of `kind` do not have."""
    fields = [*COLUMN_ALIASES[kind], *(MODERATION_FIELDS if kind == "reviews" else ())]
    for field in (*options.columns, *options.constants):
        parent, _, member = field.partition(".")
        if field not in fields and not (member and parent in fields and parent in MAP_FIELDS):
            choices = [f"{name}.NAME" if name in MAP_FIELDS else name for name in fields]
            raise InvalidFileError.create("unknown_field", kind=kind, field=field, fields=choices)
    if "id" in options.constants:
        raise InvalidFileError.create("constant_id")


def map_columns(headers: Sequence[str], aliases: Aliases, options: ReadOptions) -> dict[str, int]:
    """Return the column index of each field. `options.columns` takes precedence over `aliases`."""
    candidates = {field: _find_by_name(headers, header) for field, header in options.columns.items() if header}
    # The item's id column can also be its title.
    assigned = {index for field, indices in candidates.items() if field != "item_id" for index in indices}
    unassigned = ["" if index in assigned else header for index, header in enumerate(headers)]
    matches = {field: _find_best_ranked(unassigned, ranks) for field, ranks in aliases.items()}
    if "criteria" in aliases:
        for index, header in enumerate(unassigned):
            if match := CRITERION_HEADER_PATTERN.fullmatch(header.strip()):
                matches.setdefault(CRITERION_PREFIX + (match[1] or match[2]), []).append(index)
    if "attributes" in aliases:
        for index, header in enumerate(unassigned):
            if header.strip().startswith(ATTRIBUTE_PREFIX):
                matches.setdefault(header.strip(), []).append(index)
    has_date_column = any(normalize_header(headers[index]) in _DATES.split() for index in matches.get("created_at", ()))
    if has_date_column and "created_at" not in options.columns:
        matches[TIME_OF_DAY_FIELD] = _find_best_ranked(unassigned, aliases["created_at"][-1:])
    for field, indices in matches.items():
        if field not in options.columns and field not in options.constants:
            candidates[field] = indices
    for field, indices in candidates.items():
        if len(indices) > 1:
            raise build_ambiguity_error(field, [headers[index].strip() for index in indices])
    return {field: indices[0] for field, indices in candidates.items() if indices}


def build_ambiguity_error(field: str, headers: list[str]) -> InvalidFileError:
    if len(set(headers)) == 1:
        return InvalidFileError.create("duplicate_columns", field=field, header=headers[0])
    return InvalidFileError.create("ambiguous_columns", field=field, headers=headers)


def validate_columns(headers: Sequence[str], aliases: Aliases, required: Sequence[str], options: ReadOptions) -> None:
    """Reject a header in `options.columns` that does not exist, and a `required` field that has no value."""
    for field, header in options.columns.items():
        if header and not _find_by_name(headers, header):
            raise InvalidFileError.create("unknown_column", field=field, header=header, headers=list_headers(headers))
    columns = map_columns(headers, aliases, options)
    for field in required:
        if field not in columns and field not in options.constants:
            code = "missing_id_column" if field in ("user_id", "item_id", "type") else "missing_column"
            raise InvalidFileError.create(code, field=field, headers=list_headers(headers))
