{# Label Studio reads $name as a variable, so shown text gets the full-width sign. Results store the alias. #}
{% macro choice(name, shown) %}<Choice value="{{ shown | replace('$', '＄') }}"{% if '$' in shown or shown != name %} alias="{{ name }}"{% endif %}{% endmacro %}
