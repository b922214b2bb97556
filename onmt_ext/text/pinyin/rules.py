"""Rules for common polyphones, which the network learnt only from Wikipedia. All are model-written.

A rule is asked only where no dictionary phrase covers the character.
"""

from itertools import batched, pairwise

from onmt_ext.text.pinyin.lexicon import part_of_speech
from onmt_ext.text.pinyin.particles import DEGREE, END, NUMBER, de, di, guo, le, zhe
from onmt_ext.text.pinyin.place import Place, Rule, is_a

# Outside the dictionaries' phrases these have their usual reading, and need no network.
SETTLED = frozenset("的一不们个么吗呢吧嘛呀哪那这句边框没")
# So have these as words by themselves. Their other readings belong to compounds: 首都, 参与.
_ALONE = (
    "都 dou1 与 yu3 将 jiang1 更 geng4 要 yao4 好 hao3 给 gei3 少 shao3 难 nan2 累 lei4 "
    "应 ying1 说 shuo1 看 kan4 会 hui4 和 he2 大 da4 汗 han4 脏 zang1"
)


def _hang(place: Place) -> str | None:
    """行 is hang2 for a line or a trade, and xing2 for going or being all right."""
    if place.follows("[不还就也都才真]") and place.precedes(f"[吗吧啊了的]|不行|{END}"):
        return "xing2"
    if place.follows(rf"{NUMBER}|[A-Za-z}}>]\s?|[该此每各某这那哪本首末尾空整多单逐按跨新]|当前"):
        return "hang2"
    if place.follows(
        "的|[些有]|插入|删除|添加|选择|选中|显示|隐藏|标题|注释|代码|数据|文本|输入|输出"
    ):
        return "hang2"
    if place.precedes("[和与或及、]列|[号数首尾末高距]|[中内的]|代码|文本|标题|结束|注释"):
        return "hang2" if place.is_alone else None
    if place.follows(r"^|\W|[而之能可]") or len(place.word) > 1:
        return None
    return "hang2" if place.precedes(f"的|{END}") and is_a(place.before, "n", "v", "c") else None


def _chong(place: Place) -> str | None:
    """重 is chong2 for "again" before a verb and for a layer, and zhong4 for weight."""
    if place.follows(f"{DEGREE}|[不多]") and place.precedes(f"[的了吗啊呢得]|{END}"):
        return "zhong4"
    if place.follows(DEGREE) or place.precedes(rf"[达约得]|\s?{NUMBER}+(?![遍次个下])"):
        return "zhong4"
    if place.follows("[双两二三四多]"):
        return "chong2"
    is_first = place.is_alone or not place.offset
    return "chong2" if is_first and is_a(place.after, "v") and place.after not in "是有要" else None


def _chang(place: Place) -> str | None:
    """长 is chang2 for length, and zhang3 for growing or a chief."""
    if place.precedes(
        "得(?!多|[可惊吓])|[着出满成胖高](?!度)|不?大(?!衣)|[什这那]么[样大高]|[个痘草牙]"
    ):
        return "chang2" if place.follows(f"{DEGREE}|最大") else "zhang3"
    if place.follows(f"{DEGREE}|[多不又还米寸尺里]") or place.precedes(r"[达约]|得多|\s?\d"):
        return "chang2"
    if place.is_alone and place.precedes(r"了\w") and not place.follows("时间|日子|[拉放变]"):
        return "zhang3"
    is_prefix = place.is_alone and len(place.word) == 1 and len(place.after) > 1
    return "chang2" if is_prefix and is_a(place.after, "n") else None


def _huan(place: Place) -> str | None:
    """还 is huan2 for giving back, and hai2 for "still"."""
    if place.precedes(f"[钱书债款账贷](?![写包])|清(?!楚)|回[去来]|了|{END}"):
        return "huan2" if not place.precedes(r"[“\"…]|\.\.") else "hai2"
    if place.precedes("给"):  # 他还给我买了书 is "he also bought me a book"
        is_also = place.precedes("给(?:[出予定]|.{1,3}[买做写讲送带发打寄留倒拿提准介看])")
        return "hai2" if is_also and not place.follows("把.+") else "huan2"
    if place.precedes("[是有没在要会能可不很需想得算真好挺]"):
        return "hai2"
    if place.precedes("(?:[我你他她]们?)的?.?[钱书款债元块]|[吗吧呢]") or place.follows(
        "[借欠].*[再就要会能没]"
    ):
        return "huan2"
    return "hai2" if place.is_alone else None


def _zi(place: Place) -> str | None:
    """子 is zi3 as the prefix "sub-", and zi5 as the suffix of a noun."""
    if not place.offset or place.follows("[其之仙]") or is_a(place.word, "nr"):
        return "zi3"
    if place.is_alone:
        return "zi3" if place.precedes(r"\p{Han}") else None
    return "zi5" if place.offset == len(place.word) - 1 else None


def _er(place: Place) -> str:
    """The suffix, as in 哪儿, is toneless."""
    is_child = place.follows("[女婴幼孤胎健男宠孙患弃育少妻生小]") or not place.offset
    is_suffix = place.follows("[这那哪点会块玩事空孩边味花个好头声片]") and not place.precedes(
        "[子童女科]"
    )
    is_last = place.offset == len(place.word) - 1
    return (
        "er5" if is_suffix or (is_last and not is_child and not is_a(place.word, "nr")) else "er2"
    )


def _yihang(place: Place) -> str:
    """一行 is "a line", unless it is a party of travellers."""
    return "xing2" if place.precedes(f"(?:{NUMBER})*人|来到|抵达|访问|前往") else "hang2"


def _zhi(place: Place) -> str | None:
    """只 is zhi1 as a measure word, and zhi3 for "only"."""
    if place.follows("(?<![期周之唯统])[一两二三四五六七八九十几每哪]"):
        return "zhi1"
    is_adverb = place.precedes("[是有能会要在对不需]") or is_a(place.after, "v", "p", "d")
    return "zhi1" if place.follows(r"[这那是有了\d]\s?") and not is_adverb else None


def _wei(place: Place) -> str | None:
    """为 is wei4 for "for", which leads up to a verb, and wei2 for "be" or "as"."""
    if not place.is_alone:
        return None
    if place.precedes("什么|甚么|[何啥]|此[，,]"):
        return "wei4"
    if place.follows(
        "[称作成认分化换改变视选名设置定释示写记存转译为则均皆即值较极更最尤颇]|以[^，。]{2,}"
    ):
        return "wei4" if place.precedes("[我你您他她]") and _leads_to_verb(place) else "wei2"
    if place.precedes("[我你您他她咱谁此]|大家|自己|人民"):
        return "wei2" if place.precedes(".{1,3}所") else "wei4"
    is_preposition = place.follows(
        r"^|[\p{P}我你您他她们会要能在是想来去地必须]|可以|无法|应该|正在|已经|用于|如何"
    )
    return "wei4" if is_preposition and _leads_to_verb(place) else None


def _leads_to_verb(place: Place) -> bool:
    """Whether the clause goes on to a verb that is not just describing a noun."""
    start = place.index_of_word + 2
    for word, following in pairwise([*place.words[start : start + 12], ""]):
        if word in "，。；：！？,;":
            break
        if word == "而" or (part_of_speech(word) == "v" and following != "的"):
            return True
    return False


def _zhong(place: Place) -> str | None:
    """种 is zhong3 for a kind, and zhong4 for planting."""
    if place.follows(f"{NUMBER}|[这那哪各某每多此该品物]"):
        return "zhong3"
    return "zhong4" if place.is_alone and place.precedes("[了着过在花树菜]") else None


def _shu(place: Place) -> str | None:
    """数 is shu3 for counting, and shu4 for a number."""
    is_counting = place.precedes("[一了]数|一下|不[清完过]|[钱羊]|星星") or place.follows(
        "数[一了]"
    )
    return "shu3" if is_counting and (place.is_alone or place.word[0] == "数") else None


def _before(pattern: str, syllable: str) -> Rule:
    """For a verb that shows itself by what follows."""
    return lambda place: syllable if place.is_alone and place.precedes(pattern) else None


def _alone(syllable: str) -> Rule:
    return lambda place: syllable if place.is_alone else None


def _exclamation(place: Place) -> str | None:
    """At the end of a clause it is a toneless particle."""
    is_final = place.follows(r"\w") and (place.precedes(END) or place.text[place.at] == "啊")
    return place.usual[:-1] + "5" if is_final else None


def _dongxi(place: Place) -> str:
    is_bearing = place.precedes(
        "走向|方向|[向长宽]约?\\d|两[侧端边岸面]|南北|[横绵]"
    ) or place.follows("南北东")
    return "xi1" if is_bearing else "xi5"


def _difang(place: Place) -> str:
    """地方 is "a place" with a neutral tone, and "local" before a noun."""
    is_place = place.follows("[的个么些种老]地") or not is_a(place.after, "n", "vn", "j")
    return "fang5" if is_place and not place.follows("中央[和与及、]?地") else "fang1"


RULES: dict[str, Rule] = {
    "地": di,
    "得": de,
    "着": zhe,
    "了": le,
    "过": guo,
    "行": _hang,
    "重": _chong,
    "长": _chang,
    "还": _huan,
    "子": _zi,
    "儿": _er,
    "教": _before("[我你您他她]|[了过得]|[中英日法汉][文语]|数学|孩子|学生", "jiao1"),
    "弹": _before("[得着了过]|钢琴|吉他|一[首曲下]", "tan2"),
    "干": _before("[得啥吗嘛活过]|什么|[这那]", "gan4"),
    "藏": _before("[在着到起了进好得有]", "cang2"),
    "弄": _before("[得到了成好坏脏丢湿错懂清明出来干不一]", "nong4"),
    "塞": _before("[进入到给在满了着住]", "sai1"),
    "倒": _before("[是不也]|了?一?[杯碗]|[水茶酒入掉]|垃圾", "dao4"),
    "背": _before("[着起上]", "bei1"),
    "调": _before("[到成好得一]", "tiao2"),
    "为": _wei,
    "只": _zhi,
    "种": _zhong,
    "数": _shu,
    **dict.fromkeys("啊啦哇哟哦喔喽呗咯", _exclamation),
    **{c: _alone(syllable) for c, syllable in batched(_ALONE.split(), 2)},
}

# For a character of a phrase that has two readings.
PHRASE_RULES: dict[tuple[str, str], Rule] = {
    ("东西", "西"): _dongxi,
    ("地方", "方"): _difang,
    ("地上", "地"): di,
    ("目的地", "地"): di,
    ("一行", "行"): _yihang,
    ("还给", "还"): _huan,
    ("穿着", "着"): lambda place: "zhuo2" if place.follows("的穿") else "zhe5",
}
