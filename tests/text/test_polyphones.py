"""The readings themselves: particles, neutral tones, polyphones and other forms of characters."""

import random
import re
import time

import pytest
from g2pM import G2pM

from onmt_ext import pinyin
from onmt_ext.text.pinyin import Converter, polyphones
from onmt_ext.text.pinyin.dictionary import numbered, our_words, readings
from onmt_ext.text.tokens import escape
from tests.support import lines_of, reference_data

# Model-written sentences. In brackets is a character with the reading that dictionaries give it.
MARKED = """
    他慢慢[地de5]走 他跑[得de5]很快 我[得dei3]走了 妈[妈ma5]
    东[西xi5] [重chong2]试 [重chong2]置 [子zi3]网
    [⼈ren2] 他高兴[地de5]说 她认真[地de5]学习 孩子们开心[地de5]玩
    这块[地di4]很大 [地di4]上有水 他在种[地di4] 雨不停[地de5]下
    雨不停[地de5]下着 他慢慢[地de5]下楼 他飞快[地de5]跑了 请大声[地de5]读
    轻轻[地de5]关上门 他一步一步[地de5]往前走 她伤心[地de5]哭了 他生气[地de5]走了
    我们要好好[地de5]学习 他激动[地de5]说 天渐渐[地de5]黑了 他满意[地de5]点点头
    [地di4]太滑了 他把[地di4]扫了 农民在[地di4]里干活 目的[地di4]
    目[的di4]地 有目的[地de5]学习 他安静[地de5]坐着 他拼命[地de5]工作
    她耐心[地de5]解释 他深深[地de5]爱着她 自动[地de5]更新 小鸟自由[地de5]飞翔
    他吃惊[地de5]看着我 请把[地di4]擦干净 他愉快[地de5]接受了 他努力[地de5]工作
    科学[地de5]分析 她唱[得de5]很好听 你[得dei3]小心 这件事[得dei3]问他
    他[得de2]了第一名 他[得de2]到了奖 我觉[得de5]很好 他高兴[得de5]跳起来
    她气[得de5]说不出话 字写[得de5]真漂亮 好[得de5]很 我听[得de5]懂
    明天[得dei3]早起 这[得dei3]花很多钱 我还[得dei3]工作 我们[得dei3]快点
    不[得de2]吸烟 你来[得de5]正好 他累[得de5]睡着了 他累得睡[着zhao2]了
    冷[得de5]发抖 他[得de2]病了 妈妈[得dei3]上班 小王[得dei3]去医院
    修车[得dei3]两个小时 作业[得dei3]今天交 房间打扫[得de5]干干净净 他笑[得de5]肚子疼
    我们玩[得de5]很开心 你[得dei3]多喝水 他[得de2]了感冒 你们[得dei3]走了
    我[得dei3]去银行 他长[得de5]很高 他[长zhang3]得很高 我[得dei3]到学校去
    看来[得dei3]重做 我[得dei3]回家了 天黑[得de5]早 她激动[得de5]哭了
    他忙[得de5]没时间吃饭 他[得de2]过奖 你[得dei3]分清楚 一定[得dei3]去
    他考试[得de2]了满分 你[得dei3]了解情况 我[的de5]书 他[的di2]确来了
    [的di1]士 我[的de5]确认 红色[的de5] 他说[的de5]确实对
    项目[的de5]名称 坐[的di1]士 众矢之[的di4] 爸[爸ba5]
    奶[奶nai5] 姐[姐jie5] 朋[友you5] 衣[服fu5]
    买东[西xi5] 桌[子zi5] 我[们men5] 石[头tou5]
    喜[欢huan5] 什[么me5] 好[吗ma5] 你看[看kan5]
    休[息xi5] 请[重chong2]启电脑 [重chong2]新加载 [重chong2]命名文件
    请稍后[重chong2]试 [重chong2]置密码 这个箱子很[重zhong4] [重zhong4]要
    [重chong2]装系统 [重chong2]做一遍 [子zi3]目录 [子zi3]进程
    [子zi3]菜单 [子zi3]网掩码 创建[子zi3]任务 [子zi3]字符串
    [子zi3]线程 [子zi3]域名 [子zi3]查询 [子zi3]文件夹
    父[子zi3]关系 钩[子zi5]函数 第3[行hang2] 删除这一[行hang2]
    命令[行hang2] 共10[行hang2]代码 这样不[行xing2] [行xing2]，我去
    你真[行xing2] 插入[行hang2] 银[行hang2] 银行[行hang2]长
    银行行[长zhang3] 运[行xing2] 这条河很[长chang2] 密码太[长chang2]
    孩子[长zhang3]大了 [长chang2]度 [长chang2]按 她的头发[长chang2]了
    树上[长zhang3]了很多苹果 校[长zhang3] 最大[长chang2]度 文件名过[长chang2]
    [还huan2]原 我[还hai2]没吃 请[还huan2]钱 把书[还huan2]给我
    我明天[还huan2]你钱 他[还hai2]在睡觉 我去图书馆[还huan2]书 你什么时候[还huan2]我的书
    他[还hai2]给我买了花 书已经[还huan2]了 銀[行hang2] 他慢慢[地de5]說
    媽[媽ma5] 東[西xi5] [重chong2]試 [長chang2]度
    頭[髮fa5] 理[髮fa4] [還huan2]錢 音[樂yue4]
    他看[著zhe5]我 [著zhu4]名 [乾gan1]淨 [乾qian2]隆
    一[隻zhi1]貓 睡[覺jiao4] 他覺[得de5] 睡[著zhao2]了
    為什[麼me5] [幹gan4]什麼 餅[乾gan1] 鲁迅[著zhu4]
    银[⾏hang2] [⻓chang2]度 [\uf9dclong2] 人[々ren2]
    二[〇ling2]二 她[为wei4]我做饭 设置[为wei2]真 [为wei4]用户创建目录
    我[只zhi3]有 三[只zhi1]猫 他[教jiao1]我 我[都dou1]知道
    我去[过guo5]北京 [过guo4]马路 吃不[了liao3] [便pian2]宜
    大[夫fu5] 哪[儿er5] 女[儿er2] [空kong4]格
    没[空kong4] 有[空kong4]吗 [数shu3]一数 [调tiao2]试
    [调diao4]用 [校jiao4]验 [模mu2]板 [卸xie4]载
    [还hai2]是 [重chong2]定向 一[行hang2]一行 [重chong2]连
    [重chong2]绑定 [重chong2]索引 [长chang2]名称 多[行hang2]文本
    [行hang2]内元素 [行xing2]为
    老爷[爷ye5] 老[爷ye2]爷 好消[息xi5] 没关[系xi5] 太[阳yang2]能
"""
MARK = re.compile(r"\[(.)(\w+)\]")
SENTENCES = [MARK.sub(r"\1", case) for case in MARKED.split()]


@pytest.mark.parametrize("case", MARKED.split())
def test_a_character_is_read_in_context(case):
    mark = MARK.search(case)
    assert pinyin(MARK.sub(r"\1", case))[mark.start()] == mark[2]


@pytest.mark.parametrize(
    ("words", "index", "label"),
    [
        ("他 为了 孩子 工作", 1, "wei4le5"),
        ("我们 的 目的 是 学习", 2, "mu4di4"),
        ("我 不 了解 他", 2, "liao3jie3"),
        ("这个 行业 很 大", 1, "hang2ye4"),
        ("这 条 河 很 长", 4, "chang2"),
        ("GPU ， 一 个 也 不 要", 5, "bu4"),
        ("去 银 行取 钱", 2, "hang2qu3"),  # as subwords may be cut
    ],
)
def test_a_word_is_read_in_context(words, index, label):
    assert Converter()(words.split())[index] == label


def test_96_percent_of_the_cpp_polyphones_are_right():
    sentences, labels = (lines_of(reference_data(f"pinyin/cpp-dev.{e}")) for e in ("sent", "lb"))
    tokens = [list(map(escape, sentence.replace("▁", ""))) for sentence in sentences]
    read = Converter().batch(tokens, characters=True)
    right = sum(
        found[sentence.index("▁")] == label.replace("u:", "v")
        for found, sentence, label in zip(read, sentences, labels, strict=True)
    )
    assert right / len(labels) >= 0.96


def test_every_kangxi_radical_has_a_reading():
    assert "<han>" not in pinyin("".join(map(chr, range(0x2F00, 0x2FD6))))


def test_our_words_have_only_syllables_that_pypinyin_knows():
    for word, syllables in our_words().items():
        for character, syllable in zip(word, syllables, strict=True):
            assert syllable[:-1] in [known[:-1] for known in readings(character)], word


def test_the_network_chooses_as_g2pm_does(monkeypatch):
    monkeypatch.setattr(polyphones, "_HEAD_START", 0)
    choices, model = polyphones.choices(), G2pM()
    questions = [(s, [p for p, c in enumerate(s) if c in choices]) for s in SENTENCES[::3]]
    questions = [question for question in questions if question[1]]
    for (text, places), ours in zip(questions, polyphones.choose(questions), strict=True):
        theirs = model(text, char_split=True)
        for place, syllable in zip(places, ours, strict=True):
            if theirs[place] in choices[text[place]] and theirs[place] != "r5":
                assert syllable == numbered(theirs[place]), text


def test_a_label_does_not_depend_on_the_batch():
    chance, alphabet = random.Random(1), [*polyphones.choices(), *"，。 a1" * 9]
    lines = [[*map(escape, chance.choices(alphabet, k=length))] for length in range(0, 300, 7)]
    convert = Converter()
    assert convert.batch(lines) == [convert(line) for line in lines]


def test_time_is_linear_in_the_length_of_a_line():
    def seconds(times):
        began = time.process_time()
        assert len(pinyin("得地著为便宜重长传" * times)) == 9 * times
        return time.process_time() - began

    seconds(10)  # loads the dictionaries
    assert seconds(3000) < 30 * seconds(300)
