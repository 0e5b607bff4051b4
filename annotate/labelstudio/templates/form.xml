{% from "choice.xml" import choice %}
<View>
  <Style>
    .dialogue [class*="wrapper_header"], .dialogue [class*="time--"], .dialogue [class*="selectAllBtnWrapper"] { display: none; }
    .dialogue [class*="dialoguetext"] { white-space: pre-wrap; overflow-wrap: anywhere; }
    .dialogue [class*="dialoguename"] { color: inherit !important; }
    .dialogue [class*="phraseContainer"]:last-child [data-testid^="phrase:"] { box-shadow: 0 0 0 2px #4c5fa9; background: rgba(76, 95, 169, .1) !important; }
    .pick .ant-select { width: 100% !important; }
  </Style>
  <View style="display: flex; gap: 16px; align-items: flex-start">
    <View className="dialogue" style="flex: 1 1 55%; min-width: 0">
      <Paragraphs name="dialogue" value="$dialogue" layout="dialogue" nameKey="author" textKey="text"/>
    </View>
    <View className="pick" style="flex: 1 1 45%; min-width: 0">
{% if review %}
      <View style="white-space: pre-wrap; margin-bottom: 12px"><Text name="answers" value="$answers"/></View>
{% endif %}
      <Choices name="no_labels" toName="dialogue" choice="multiple" visibleWhen="choice-unselected" whenTagName="labels">
        <Choice value="本窗口无标签" alias="none" hotkey="0"/>
      </Choices>
      <Taxonomy name="labels" toName="dialogue" leafsOnly="true" placeholder="搜索项目、同义词或拼音首字母">
{% for category in ontology.categories %}
        {{ choice(category.name, category.name) }}>
{% for item in category.items %}
          {{ choice(item.name, searched(item, synonyms_too=False)) }}>
{# A ticked label shows only this last part, so it names the item too. #}
{% for status, meaning in category.statuses.items() %}
{% set ambiguous = category.statuses.values() | select("eq", meaning) | list | length > 1 %}
            {{ choice(status, item.name ~ " " ~ meaning ~ ("（%s）" % status if ambiguous else "")) }}/>
{% endfor %}
          </Choice>
{% endfor %}
        </Choice>
{% endfor %}
      </Taxonomy>
    </View>
  </View>
  <!-- Leave this line in: it tells mieds the campaign and its ontology. {{ stamp }} -->
</View>
