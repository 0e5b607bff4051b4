{% from "choice.xml" import choice %}
{# Label Studio escapes the sign for "child of" in a style, so no rule here uses it. #}
{# An item's name ends in a count of invisible characters, by which the style knows its category's wording. #}
{% macro tail(number) %}{{ "\u2060" ~ "\u200b" * number }}{% endmacro %}
<View className="mieds-dialogue">
  <Style>
    .mieds-dialogue { display: flex; gap: 12px; align-items: flex-start; }
    .mieds-said { flex: 1; min-width: 0; }
    .mieds-said [class*="richtext__container"] { font-size: 16px; line-height: 1.7; white-space: pre-wrap; overflow-wrap: anywhere; }
    .mieds-said br, .mieds-said span[class*="richtext__line"]:empty { display: none; }
    .mieds-said span[class*="richtext__line"]:not(:empty) { display: block; padding: 1px 8px 1px calc(3em + 8px); text-indent: -3em; border-left: 4px solid #f0a030; }
    .mieds-said span[class*="richtext__line"]:not(:empty):nth-of-type(even) { margin-left: 2em; border-color: #4c5fa9; background: rgba(76, 95, 169, .09); }
    .mieds-said .htx-highlight { border-radius: 3px; scroll-margin: 80px; }
    .mieds-said .htx-highlight[data-label]::after { font: 11px sans-serif !important; vertical-align: 1px !important; margin: 0 2px; padding: 0 3px; border-radius: 6px; background: #fff; color: #424242 !important; white-space: nowrap; }
    .mieds-said [class*="htx-highlight-doubt"], .mieds-said [data-label$=":{{ undecided }}"] { outline: 2px dashed #e65100; outline-offset: 1px; }
    .mieds-tools { flex: 0 0 250px; min-width: 0; position: sticky; top: 0; font-size: 13px; }
    .mieds-tools .taxonomy { display: block !important; }
    .mieds-tools .ant-select { width: 100% !important; }
    .mieds-tools h3 { margin: 0 !important; font: 13px/1.6 sans-serif !important; }
    .mieds-tools span[class*="-label_margins"] { height: auto; min-height: 26px; margin: 0 0 4px !important; white-space: normal; }
    .mieds-tools [class*="-labels"] { margin: 4px 0 !important; }
    .mieds-answers { max-height: 130px; overflow: auto; }
    .mieds-answers [class*="richtext__container"] { padding: 0; font: 13px/1.4 sans-serif; }
    .mieds-tools i { display: none; font-style: normal; }
    .mieds-tools .any { display: inline; }
{% for wording in wordings %}
{% for chosen in ('[data-words="%d"]' % loop.index, ':not([data-words]):has(.ant-select-selection-item[title$="%s"])' % tail(loop.index)) %}
    .mieds-tools{{ chosen | safe }} .any { display: none; }
    .mieds-tools{{ chosen | safe }} .words{{ wordings.index(wording) + 1 }} { display: inline; }
{% endfor %}
{% endfor %}
{% if review %}
    .mieds-tools [class*="-labels"] { flex-flow: row wrap; column-gap: 4px; }
    .mieds-tools span[class*="-label_margins"]:nth-child(-n + {{ colours | length }}) { flex: 1 0 100%; }
    .mieds-marking .mieds-tools span[class*="-label_margins"]:nth-child(n + {{ colours | length + 1 }}) { display: none; }
{% endif %}
    .mieds-unseen { display: none; }
  </Style>
  <View className="mieds-said">
    <Text name="text" value="$text" showLabels="true" granularity="symbol"/>
  </View>
  <View className="mieds-tools">
    <View className="mieds-stock mieds-answers">
{% if review %}
      <Text name="answers" value="$answers"/>
{% else %}
      <Header value="$progress"/>
{% endif %}
    </View>
{# Standing first, the item is what the text shows of a new mark. #}
    <View className="mieds-stock">
      <Taxonomy name="item" toName="text" labeling="true" perRegion="true" required="true" requiredMessage="选中的这一处没有项目。请按 Backspace 删除它，先选项目，再拖选。" leafsOnly="true" maxUsages="1" pathSeparator=" ▸ " dropdownWidth="420" placeholder="项目：名称、同义词或拼音首字母">
{% for category in ontology.categories %}
{% set wording = wordings.index(category.statuses) + 1 %}
{{ choice(category.name, category.name) }} wording="{{ wording }}" words="{{ category.statuses | tojson | replace('$', '\\u0024') | forceescape }}">
{% for item in category.items %}
{{ choice(item.name, searched(item)) }}>{{ choice(leaf, item.name ~ tail(wording)) }}/></Choice>
{% endfor %}
</Choice>
{% endfor %}
      </Taxonomy>
    </View>
    <Labels name="status" toName="text" showInline="false">
{% for status, colour in colours.items() %}
      <Label value="{{ shown[status] | replace('$', '＄') }}" alias="{{ status }}" background="{{ colour }}"{% if loop.index < 10 %} hotkey="{{ loop.index }}"{% endif %} html="{% filter forceescape | replace('$', '＄') %}<i class='any'>{{ shown[status] }}</i>{% for wording in wordings %}<i class='words{{ loop.index }}'>{{ wording.get(status, '（不适用）') }}</i>{% endfor %}{% endfilter %}"/>
{% endfor %}
{% if review %}
{% for side, key in sides.items() %}
      <Label value="采纳 {{ key }}" alias="{{ side }}" background="#00838f" hotkey="{{ key | lower }}"/>
{% endfor %}
      <Label value="{{ undecided }}" background="#ff9800" hotkey="d"/>
{% endif %}
    </Labels>
{% if review %}
    <View className="mieds-unseen">
      <Number name="decided" toName="text" perRegion="true" required="true" whenLabelValue="{{ undecided }}" requiredMessage="选中的这一处还没有决定。"/>
    </View>
{% endif %}
    <Choices name="no_labels" toName="text" choice="multiple">
      <Choice value="整段没有可标的内容" alias="none" hotkey="0"/>
    </Choices>
    <View className="mieds-stock">
      <Header value="改状态：点一处，按数字"/>
      <Header value="添加：Esc，按数字，选项目，再拖选"/>
      <Header value="删除 Backspace　下一处 Alt+."/>
      <Header value="撤销 Ctrl+Z　提交 Ctrl+Enter"/>
      <Header value="橙色虚线框：{{ '待您决定' if review else '把握不大，请细看' }}"/>
    </View>
  </View>
  <!-- Leave this line in: it tells mieds the campaign and its ontology. {{ stamp }} -->
</View>
