<?xml version="1.0" encoding="UTF-8"?>
{% spaceless %}
  <urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
    {% for path, changed_at in urls %}
      <url>
        <loc>{{ origin }}{{ path }}</loc>
        {% if changed_at %}
          <lastmod>{{ changed_at|date:"Y-m-d" }}</lastmod>
        {% endif %}
      </url>
    {% endfor %}
  </urlset>
{% endspaceless %}
