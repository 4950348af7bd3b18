from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0003_help_texts"),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="recipe_problem",
            field=models.TextField(blank=True, db_default="", help_text="Why no recipe can run the newest tests."),
        ),
    ]
