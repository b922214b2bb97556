"""地, 得, 着, 了 and 过, whose readings follow from grammar. The rules are model-written."""

from onmt_ext.text.pinyin.lexicon import frequency, part_of_speech
from onmt_ext.text.pinyin.place import Place, is_a

END = r"[^\w\s]|\s*$"  # of a clause
DEGREE = "[很更最太较挺极真越]|非常|十分|特别|相当|[这那多]么|如此|有点儿?|尽可能|足够|过于"
NUMBER = r"[\d一二两三四五六七八九十百千万几零]\s?"

_RARE = 10
_NOUNS = ("n", "s", "f", "t", "m", "q", "r", "j")
_DOUBLED = r"\1(\p{Han})"  # `follows` matches from right to left
_BEFORE_A_NOUN = r"^|[\p{P}--[”’」』)）]]|[块片的之亩这那该此某各每等两满在从于和与及]"
_NEEDING = "[我你您他她它咱谁们就也还都总可先又才只是那这但却准必须非事人钱儿]"


def di(place: Place) -> str:
    """地 is de5 after an adverbial, as in 慢慢地走, and di4 where it is ground or a place."""
    if not (place.is_alone or _opens_chance_word(place)):
        return "de5" if _is_adverbial_in_word(place) else place.usual
    before = place.before
    if len(before) < 2 and place.follows(_BEFORE_A_NOUN):
        return "di4"
    if place.follows(_DOUBLED) or (len(before) > 1 and is_a(before, "d", "ad", "z")):
        return "de5"
    if place.precedes(END) and not place.precedes(r"[“‘\"「『(（《<{%`*]"):
        is_opening = place.precedes("[，,]") and is_a(before, "a", "d", "b", "z", "i", "l")
        return "de5" if is_opening or place.follows("相应|类似|相反|同样|对应|相对|等价") else "di4"
    if place.precedes("的|是|[上下里中](?:$|[的有\\W])|[和与及或]$"):
        return "di4"
    if place.follows(f"(?:{DEGREE}|不)..?|[性式样般似]|[有无].{{1,3}}|[一又].[一又]."):
        return "de5"
    if len(before) == 1:
        return "de5" if is_a(before, "a", "d", "o", "z") else "di4"
    if is_a(before, "ns", "r", "q") or place.follows("所在|注册|来源|出生|居住|发源|原产|目的"):
        return "di4"
    return "di4" if is_a(before, *_NOUNS) and is_a(place.after, "n", "f", "c") else "de5"


def _opens_chance_word(place: Place) -> bool:
    """jieba's dictionary has rare entries that are no words, such as 地走了 and 得重."""
    return not place.offset and len(place.piece) == 1 and frequency(place.word) < _RARE


def _is_adverbial_in_word(place: Place) -> bool:
    """jieba lists some adverbials whole (轻轻地), and takes the 地 of others (慢慢 地下 楼)."""
    stem, rest = place.word[: place.offset], place.word[place.offset + 1 :]
    if not stem:
        is_manner = is_a(place.before, "d", "z", "ad") or place.follows(_DOUBLED + "|高兴|小心")
        if place.precedes(f"下(?:{END})") and place.follows("不[停断住]"):
            return True
        if place.precedes("[上下][了着起楼车山床班课学雨雪]|点[了点着头]|道[歉谢别]|处理|理解"):
            return is_manner or (len(place.before) > 1 and is_a(place.before, "a"))
        return rest == "被" and not place.precedes(".(?:植物|层)")
    if rest:
        return rest in ("说", "讲", "看", "来说") and len(stem) > 1
    if len(stem) == 1:
        is_manner = is_a(stem, "a") and place.follows(f"(?:{DEGREE}).")
        is_manner = is_manner or is_a(place.text[max(place.at - 2, 0) : place.at], "a", "d")
        return (is_manner or place.follows("例外|粗略|不..")) and is_a(place.after, "v", "p")
    if place.follows("[有无]目的"):
        return is_a(place.after, "v")
    if place.piece != "地":
        return len(stem) == 2 and stem[0] == stem[1]
    is_manner = is_a(place.word, "z", "d") or is_a(stem, "a", "d", "z")
    return is_manner or place.follows(_DOUBLED + "|性") or stem[0] in "不无有"


def de(place: Place) -> str:
    """得 is de5 before a complement (跑得快), dei3 for "must" (我得走), and de2 for "get"."""
    if not (place.is_alone or _opens_chance_word(place)) and (listed := _de_in_word(place)):
        return listed
    if place.follows("看来|恐怕|可能|估计|起码|至少|一定|[小老][王李张刘陈]"):
        return "dei3"
    if place.precedes(f"{NUMBER}+个?(?:小时|钟头|分钟|[天年月块元])(?:{END}|钱|才)"):
        return "dei3"
    before = place.before
    if place.follows("不"):
        return "de5" if place.follows("[动弹哭笑马虎]不") else "de2"
    is_verb = len(before) > 1 or not place.follows(_NEEDING)
    is_verb = is_verb and not is_a(before, "r", "d", "c", "t", "p", "ul", "uj")
    is_verb = is_verb and place.follows(r"\p{Han}")
    if (is_verb or not place.follows(_NEEDING)) and place.precedes(
        f"{DEGREE}|不[得行错太]|要[命死]"
    ):
        return "de5" if before else "dei3"
    if is_verb and len(before) > 1 and is_a(before, *_NOUNS):
        is_verb = place.precedes("[像让令使连比]|[好多快早晚远]" + f"(?:{END}|了)")
    if place.precedes(
        f"{NUMBER}+(?:分(?!钟)|票)|第|[奖病分票](?![析开成清配别享手])|冠军|满分|感冒|癌"
    ):
        return "de2"
    if place.precedes("了(?!解)"):
        is_able = len(before) == 1 or place.precedes(f"了(?:[吗么呢]|{END})")
        return "de5" if is_verb and is_able else "de2"
    if is_verb:
        return "de5"
    if place.follows("[即便方]可") or (place.follows("可") and place.precedes(r"[出知\s\dA-Za-z]")):
        return "de2"
    return (
        "de2"
        if place.precedes(f"过|到(?!.+去)|{END}") and not place.precedes("过[去来]")
        else "dei3"
    )


def _de_in_word(place: Place) -> str | None:
    """In a word that jieba lists and we do not. None if it is just a verb with 得."""
    word = place.word
    if (
        not place.offset
        and place.follows(_NEEDING)
        and place.precedes("到.{1,5}去|分[清开配析]|出[去门发]|来一")
    ):
        return "dei3"
    if (
        not place.offset
        or len(place.piece) > 3
        or (len(word) > 2 and is_a(word, "nr", "ns", "nz", "nt"))
    ):
        return place.usual
    if place.follows("不"):
        return "de5" if place.offset == 2 and len(word) == 3 else place.usual
    if len(word) == 3 and place.offset == 1:
        return "de5"
    return place.usual if len(word) > 3 and not is_a(word[: place.offset], "v", "a") else None


def zhe(place: Place) -> str | None:
    """着 is zhe5 after a verb, but zhao2 where it is a result: 睡着了, 找不着."""
    if place.follows(r"\p{Han}[不得]|[没未]睡"):
        return "zhao2"
    if place.follows("[睡找猜点]") and place.precedes("了|没|[吗么]"):
        return "zhao2"
    if place.follows("睡"):
        return "zhe5" if place.follows("[在还正]睡") or place.precedes("呢|觉") else "zhao2"
    if place.follows(r"^|\W|[别不]") or (place.offset == 0 and not place.is_alone):
        return None
    return "zhao2" if place.precedes("了?[火凉迷魔]") and place.precedes("了") else "zhe5"


def le(place: Place) -> str | None:
    """了 is liao3 in a potential complement: 去不了, 吃得了."""
    if place.follows(r"\p{Han}不"):
        return "liao3"
    if place.follows(r"\p{Han}得"):
        verb = place.text[place.at - 2]
        is_able = verb in "吃受做办去走拿干来管帮救治跑忘装用喝搬解决成应付担受逃瞒改变过少好"
        return "liao3" if is_able else "le5"
    return None if place.offset == 0 and not place.is_alone else "le5"


def guo(place: Place) -> str:
    """过 is guo5 for an experience (去过), and guo4 for passing (过河, 穿过)."""
    if not place.offset and not place.is_alone:
        return "guo4"
    before = place.before
    is_passing = place.follows(
        "[穿越跨绕渡度超经通透路跳飞流掠闪划驶滑翻转回接躲逃避放错胜赛盖难不太得要是会能移]"
    )
    if is_passing or place.precedes("[来去](?!年)|着|[于度多少大小长短高低早晚期滤时头]"):
        return "guo4"
    is_verb = part_of_speech(before) in ("v", "vn") or place.follows("[到当下上写画用在见说有游]")
    return "guo5" if is_verb else "guo4"
