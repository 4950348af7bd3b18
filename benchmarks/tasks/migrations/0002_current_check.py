from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tasks", "0001_format_1")]

    operations = [
        migrations.AddField(
            model_name="validation",
            name="current_check",
            field=models.CharField(blank=True, db_default="", help_text="The last that was begun.", max_length=20),
        ),
    ]
